from pathlib import Path

import typer

from drpixel.examples import write_examples


def main(folder: Path) -> None:
    """Write the example papers and their questions.jsonl to FOLDER."""
    try:
        write_examples(folder)
    except OSError as error:
        raise SystemExit(f"The examples cannot be written to {folder}: {error.strerror}.") from None
    typer.echo(f"The example papers and their questions are in {folder}.")


typer.run(main)
