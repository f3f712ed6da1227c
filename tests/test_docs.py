"""The manual says what the product does."""

import dataclasses
import re
import shlex
from pathlib import Path

import pytest
import typer

from drpixel.cli import app
from drpixel.config import Settings, load_settings
from drpixel.examples import write_examples
from tests.commands import in_process
from tests.scripted import ScriptedEndpoint, answer, by_turn, search

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", "")
    return [
        shlex.split(line, comments=True) for line in re.findall(r"^(?:\w+=\w+ )?drpixel (.+)", blocks, re.MULTILINE)
    ]


@each_page
def test_every_command_parses_and_every_setting_exists(page):
    for name, *arguments in commands(page):
        given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
        load_settings(overrides=given.get("overrides") or ())
    groups = {field.name: getattr(Settings(), field.name) for field in dataclasses.fields(Settings)}
    for group, name in re.findall(rf"`({'|'.join(groups)})\.(?!jsonl|lance|yaml|py)(\w+)[`=]", page.read_text()):
        assert hasattr(groups[group], name), f"{group}.{name}"


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings], anchor


def test_every_source_file_that_the_architecture_names_exists():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text().partition("| variable")[0])
    assert len(paths) > 30 and [path for path in paths if not (ROOT / "drpixel" / path).exists()] == ["drpixel/"]


def test_the_python_examples_run_as_written(tmp_path, monkeypatch, ray_cluster, capsys):
    """That of serving.md runs against a server, in service/."""
    write_examples(tmp_path / "papers")
    monkeypatch.chdir(tmp_path)
    for name in ("corpus", "agent"):
        for example in re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{name}.md").read_text(), re.DOTALL):
            exec(example, {})
    assert "answered 1,260 [('alpine-bumblebees', 1)]" in capsys.readouterr().out


def test_the_opening_commands_of_the_pages_run_as_written(tmp_path, monkeypatch, ray_cluster):
    """Those of questions and training run in test_whole_loop.py, and those of serving in service/."""
    write_examples(tmp_path / "papers").rename(tmp_path / "questions.jsonl")
    (tmp_path / "my.yaml").write_bytes("\ufeffagent:\r\n  max_searches: 8\r\n".encode())  # as Notepad saves it
    monkeypatch.chdir(tmp_path)
    counts = {"corpus": 3, "search": 1, "settings": 1, "agent": 1, "evaluation": 2}
    with ScriptedEndpoint(by_turn(search("coral"), answer("Long Lagoon [P0_0]"))) as endpoint:
        for name, count in counts.items():
            for words in commands(ROOT / f"docs/{name}.md")[:count]:
                reader = ["--model", "NAME", "--base-url", "URL"] * (name == "agent")
                in_process(*(endpoint.url if word == "URL" else word for word in words + reader))
    assert "Long Lagoon" in (tmp_path / "report.html").read_text() and (tmp_path / "runs/mine/summary.json").exists()
