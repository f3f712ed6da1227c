"""Finds a benchmark's files, in a folder or on Hugging Face."""

import glob
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from drpixel.errors import DrpixelError, first_line
from drpixel.evaluation.benchmarks.rows import SUFFIXES
from drpixel.storage import local_copy

_HUB_NAME = re.compile(r"(hf://(?:datasets/)?)?(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")
_SHARD = re.compile(r"-\d+-of-\d+")
_PAGES = re.compile(r"(^|[/-])(corpus|docs)[./-]")
_QRELS = re.compile(r"(^|/)qrels[./-]")
_IGNORED = re.compile(r"(^|/)(\.|(index|\w*metadata|dataset_info\w*)[./])")
# Where a folder has several files of records, the first of these that matches names the questions.
_QUESTION_PATTERNS = (r"(^|/)(irpapers-)?queries[./]", "combined_val", "test_data", "quer|question|bench", "")


@dataclass(frozen=True)
class Files:
    """A benchmark's files, by name under `root`. Of a data set on the hub, only those that were fetched are there."""

    name: str
    root: Path
    names: Sequence[str]
    chosen: str = ""  # the question file, if the user named it

    def questions(self) -> list[str]:
        """The name of the question file, or the names of its shards."""
        if self.chosen:
            return [self.chosen]
        others = {*self.pages(), *self.qrels()}
        records = [name for name in self._records() if name not in others]
        matching = ([name for name in records if re.search(pattern, name)] for pattern in _QUESTION_PATTERNS)
        found = next(filter(None, matching), [])
        if not found:
            raise DrpixelError(f"{self.name} holds no question file (JSONL, JSON, CSV or Parquet).")
        if len({_SHARD.sub("", name) for name in found}) > 1:
            raise DrpixelError(f"{self.name} holds several question files ({', '.join(found[:8])}); name one.")
        return found

    def pages(self) -> list[str]:
        return [name for name in self._records() if _PAGES.search(name)]

    def qrels(self) -> list[str]:
        return [name for name in self._records() if _QRELS.search(name)]

    def for_questions(self) -> list[str]:
        """The files to download to read the questions. A whole data set can be hundreds of gigabytes."""
        companions = [name for name in self.names if re.search(r"(^|/)metadata/.*\.json$|\.(png|jpe?g)$", name)]
        return [*self.questions(), *companions, *(self.qrels() and self.qrels() + self.pages())]

    def _records(self) -> list[str]:
        return [name for name in self.names if name.lower().endswith(SUFFIXES) and not _IGNORED.search(name)]


def locate(source: str, needed: Callable[[Files], list[str]] = Files.for_questions) -> Files:
    """Finds the files at a path or URI, or fetches `owner/name` or `hf://owner/name/file` from Hugging Face."""
    path = Path(source).absolute() if source.startswith("hf://") else local_copy(source).absolute()
    if path.is_dir():
        return Files(path.resolve().name, path, _names(path))
    if path.exists():
        return Files(path.stem, path.parent, [path.name], path.name)
    named = _HUB_NAME.fullmatch(source)
    if not named or not (named[1] or not (named[3] or source.lower().endswith(SUFFIXES) or path.parent.exists())):
        hint = f"; if it is on Hugging Face, name it hf://{source}" if named and not path.suffix else ""
        raise DrpixelError(f"{source} does not exist{hint}.")
    root, name = _fetched(named[2], named[3] or "", needed), named[2].partition("/")[2]
    return Files(name, root, _names(root), named[3] or "")


def _names(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _fetched(repository: str, chosen: str, needed: Callable[[Files], list[str]]) -> Path:
    from huggingface_hub import constants, list_repo_files, snapshot_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        try:
            names = list_repo_files(repository, repo_type="dataset")
        except Exception as error:  # the hub's client raises many unrelated types
            cached = Path(constants.HF_HUB_CACHE, f"datasets--{repository.replace('/', '--')}")
            if not (cached / "refs" / "main").is_file():
                raise error from None
            return cached / "snapshots" / (cached / "refs" / "main").read_text()
        patterns = [glob.escape(name) for name in needed(Files(repository, Path(), names, chosen))]
        return Path(snapshot_download(repository, repo_type="dataset", allow_patterns=patterns))
    except DrpixelError:
        raise
    except Exception as error:
        raise DrpixelError(
            f"{repository} is no file or folder, nor a Hugging Face data set that can be fetched ({first_line(error)})."
        ) from error
