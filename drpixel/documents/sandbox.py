"""Runs the renderer in a child process, so that a document that hangs or kills it costs only itself."""

import fcntl
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Any, cast

from drpixel.config.corpus import RenderSettings
from drpixel.documents.files import Fetcher
from drpixel.documents.page import Box, Region
from drpixel.documents.records import BrokenFile, Outline, RenderedPage
from drpixel.errors import first_line
from drpixel.runtime.allocator import KEEP_FREED_MEMORY

_MEMORY = 6 << 30
_ENVIRONMENT = {**KEEP_FREED_MEMORY, "OPENBLAS_NUM_THREADS": "1"}


class Renderer:
    """Reads documents in a child process, for one thread at a time. Raises BrokenFile, or OSError if transient."""

    def __init__(self, seconds: int) -> None:
        self._seconds = seconds
        self._child: subprocess.Popen[bytes] | None = None

    def outline(self, path: str, settings: RenderSettings) -> Outline:
        return self._call(path, "outline", [(settings,)])[0]

    def draw(self, path: str, pages: Iterable[int], settings: RenderSettings) -> list[RenderedPage]:
        return self._call(path, "draw", [(page, settings) for page in pages])

    def region(self, path: str, page: int, box: Box, max_pixels: int) -> bytes:
        return self._call(path, "region", [(page, box, max_pixels)])[0]

    def layout(self, path: str, page: int) -> tuple[Region, ...]:
        return self._call(path, "layout", [(page,)])[0]

    def _call(self, path: str, method: str, calls: list[tuple[Any, ...]]) -> list[Any]:
        if self._child is None or self._child.poll() is not None:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
            weakref.finalize(self, _end, self._child)
            with suppress(OSError, AttributeError):  # only Linux has it, and a user's large pipes have a quota
                fcntl.fcntl(cast(IO[bytes], self._child.stdout), fcntl.F_SETPIPE_SZ, 1 << 20)
        child = self._child
        assert child.stdin and child.stdout
        answers = child.stdout
        try:
            pickle.dump((path, method, calls, self._seconds), child.stdin)
            child.stdin.flush()
            replies = list(iter(lambda: pickle.load(answers), None))
        except (EOFError, pickle.UnpicklingError, BrokenPipeError):
            status = child.wait()
            _end(child)
            raise self._cause(status) from None
        except BaseException:  # on Ctrl-C, its late reply must not be taken for that of the next call
            _end(child)
            raise
        if isinstance(replies[-1], Exception):
            raise replies[-1]
        return replies

    def _cause(self, status: int) -> Exception:
        if status == -signal.SIGALRM:
            return TimeoutError(f"a page took more than {self._seconds} s to render (ingest.page_seconds)")
        if -status in (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL):
            return BrokenFile(f"it crashed the renderer ({signal.Signals(-status).name})")
        return OSError(f"the renderer was killed while reading it (status {status})")


_local = threading.local()


def thread_tools(page_seconds: int) -> tuple[Fetcher, Renderer]:
    """This thread's fetcher and renderer. They are kept between tasks, as a renderer takes a moment to start."""
    if getattr(_local, "seconds", None) != page_seconds:
        _local.seconds, _local.tools = page_seconds, (Fetcher(), Renderer(page_seconds))
    return _local.tools


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), child:  # closes its pipes, and waits
        child.kill()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # MuPDF prints its warnings
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with suppress(EOFError):
        while True:
            for reply in _answer(*pickle.load(sys.stdin.buffer)):
                pickle.dump(reply, replies)  # page by page, while it is still in the CPU's cache
            pickle.dump(None, replies)
            replies.flush()


def _answer(path: str, method: str, calls: list[tuple[Any, ...]], seconds: int) -> Iterator[Any]:
    import pymupdf
    from PIL import Image

    from drpixel.documents.formats import open_document

    Image.MAX_IMAGE_PIXELS = None  # scans have a limit of their own, and this process one on its memory
    try:
        signal.alarm(seconds)  # unhandled, it ends this process even inside C, and even if the parent is gone
        document = open_document(path)
        for arguments in calls:
            signal.alarm(seconds)
            yield getattr(document, method)(*arguments)
    except MemoryError:
        yield OSError("the renderer ran out of memory on it")
    except Exception as error:
        understood = isinstance(error, BrokenFile) or (isinstance(error, OSError) and error.errno)
        yield error if understood else BrokenFile(f"it is damaged: {first_line(error)}")
    finally:
        signal.alarm(0)
        pymupdf.TOOLS.store_shrink(100)  # decoded images and warnings would pile up from file to file
        pymupdf.TOOLS.reset_mupdf_warnings()


if __name__ == "__main__":
    _serve()
