"""Small examples with real images."""

from drpixel.config import load_settings
from drpixel.config.training import WeightSettings
from drpixel.training.credit.training_file import write_weights
from drpixel.training.example import Example, Turn
from drpixel.training.jsonl import ExampleFile, with_parts
from tests.scripted import png

SIZES = ((128, 160), (96, 64), (64, 192))


def search_turn(query, thought, credit=()):
    thinking = f"<think>\n{thought}\n</think>\n\n" if thought else ""
    return Turn("assistant", f'{thinking}<call_tool name="search_page">{query}</call_tool>', *credit)


def lesson(folder, thoughts, *, pages=2, name="a", credits=None):
    """A search for each thought. Its pages differ in shape, and one of them comes up again and again."""
    turns, images = [Turn("system", "Be brief."), Turn("user", f"What is in table {name}?")], []
    for step, thought in enumerate(thoughts):
        turns.append(search_turn(f"table {name} {step}", thought, credits[step] if credits else ()))
        tags = "".join(f"<page id=P{step}_{rank} doc=d page=1><image>\n" for rank in range(pages))
        turns.append(Turn("tool", f"<tool_output>\n{tags}</tool_output>"))
        for rank in range(pages):
            images.append(f"{name}-{0 if rank else step}-{rank}.png")
            (folder / images[-1]).write_bytes(png(images[-1], SIZES[(0 if rank else step + 1) % 3]))
    turns.append(Turn("assistant", f"<think>\nThere it is.\n</think>\n\n<answer>41 {name} [P0_0]</answer>"))
    return with_parts(Example(tuple(turns), tuple(images)))


def training_file(folder, count):
    """Trajectories of unequal length, with fractional weights."""
    examples = []
    for number in range(count):
        credits = [(1 + number + step, 3 - step, number - step) for step in range(1 + number % 3)]
        examples.append(lesson(folder, ["I should look."] * len(credits), name=f"n{number}", credits=credits))
    (source := ExampleFile(f"{folder}/credit.jsonl")).write(examples)
    write_weights(source, out := ExampleFile(f"{folder}/train.jsonl"), WeightSettings())
    return out


def settings_for(model, *overrides):
    return load_settings(overrides=[f"reader.model={model}", "student.float32=true", "train.rank=4", *overrides])
