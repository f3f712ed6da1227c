"""Writes an episode as one self-contained HTML file."""

import base64
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from PIL import Image

from drpixel.agent.page_images import picture
from drpixel.agent.summary import byline, headline, outcome
from drpixel.agent.templates import render
from drpixel.agent.trajectory import Display, Trajectory, View
from drpixel.errors import DrpixelError, NotFound, UsageError
from drpixel.retrieval.hits import Retriever


def report_path(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser()
    if path.is_dir() or path.suffix.lower() == ".pdf":
        raise UsageError(f"The report cannot be saved as {path}; name a file such as report.html.")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.open("a") if path.exists() else tempfile.TemporaryFile(dir=path.parent)).close()  # noqa: SIM115
    return path


def save_report(episode: Trajectory, retriever: Retriever, path: Path) -> None:
    html = html_report(episode, retriever)
    with _writing(path, f" The answer was: {outcome(episode)}"):
        path.write_text(html, "utf-8", errors="replace")


@contextmanager
def _writing(path: Path, extra_message: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DrpixelError(f"The report cannot be written to {path}: {error.strerror}.{extra_message}") from None


def html_report(episode: Trajectory, retriever: Retriever) -> str:
    @cache
    def image(view: View, side: int) -> str:
        """The view's image as a data URI; empty if the page has left the corpus or changed."""
        try:
            return _data_uri(picture(retriever, view, Display(max_side=side)))
        except NotFound:
            return ""

    return render(
        "report.html",
        episode=episode,
        byline=byline,
        outcome=outcome(episode),
        headline=headline,
        image=image,
        whole=lambda view: View(view.doc, view.source, view.page, view.content),
        question_image=episode.image and _data_uri(episode.image),
    )


def _data_uri(png: bytes) -> str:
    file = io.BytesIO()
    Image.open(io.BytesIO(png)).save(file, "WEBP", quality=85, method=2)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
