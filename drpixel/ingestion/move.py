"""Points documents at the place that their files were moved to."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

from drpixel.corpus.catalog import Catalog
from drpixel.corpus.records import Failure
from drpixel.corpus.store import Corpus
from drpixel.documents.files import is_gone
from drpixel.errors import NotFound
from drpixel.ingestion.sources import list_source, locate
from drpixel.storage import is_remote


@dataclass
class MoveReport:
    moved: int = 0
    failed: list[Failure] = field(default_factory=list)  # these keep their old source


def move(corpus: Corpus, old: str | os.PathLike[str], new: str | os.PathLike[str]) -> MoveReport:
    """Gives the documents under `old` their source under `new`. It reads no file, and moves none."""
    # Where the old folder has become a link to the new one, the catalog has its own name.
    olds = [locate(old)] if is_remote(os.fspath(old)) else [os.path.abspath(old), locate(old)]
    listed = {file.source for file in list_source(new).files}
    is_there = cache(lambda source: source in listed or not is_gone(source))
    return corpus.update(partial(_move, olds, locate(new), is_there))


def _move(olds: list[str], new: str, is_there: Callable[[str], bool], catalog: Catalog) -> MoveReport:
    documents, report = catalog.documents, MoveReport()
    places = next(filter(None, (_places([*documents, *catalog.removed], old, new) for old in olds)), None)
    if places is None:
        raise NotFound(f"No document of the corpus has its source under {olds[0]}; `drpixel status --json` lists them.")
    for source, place in places.items():
        if source not in documents:
            catalog.removed[place] = replace(catalog.removed.pop(source), source=place)
        elif not is_there(place):
            report.failed.append(Failure(source, f"{place} does not exist"))
        elif (other := documents.get(place)) and other.serial and other.content != documents[source].content:
            report.failed.append(Failure(source, f"{place} is the document {other.doc}, which has other bytes"))
        else:
            documents[place] = replace(documents.pop(source), source=place)
            report.moved += 1
    return report


def _places(sources: list[str], old: str, new: str) -> dict[str, str]:
    """The new source of each one under `old`. If `new` lies within `old`, those that are there already stay."""

    def is_under(source: str, folder: str) -> bool:
        return f"{source}/".startswith(f"{folder}/")

    movable = (source for source in sources if not (is_under(new, old) and is_under(source, new)))
    return {source: new + source.removeprefix(old) for source in sorted(movable, key=len) if is_under(source, old)}
