"""`drpixel ingest` as a whole process, beside its baselines.

python benchmarks/ingest.py pages PAPERS      keyword-only, beside one process that renders into a tar
python benchmarks/ingest.py encoder PAPERS    with an encoder (--model), beside that encoder alone
python benchmarks/ingest.py memory PAPERS     peak memory for 500 pages, 5,000 pages and one PDF of 2,000
python benchmarks/ingest.py unchanged         100,000 documents and nothing new
"""

import argparse
import io
import itertools
import json
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import psutil
import pymupdf

from drpixel.config import load_settings
from drpixel.corpus.catalog import State
from drpixel.corpus.records import Document
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.documents.formats.pdf import Pdf
from drpixel.documents.text import passages
from drpixel.index import create_indexes
from drpixel.ingestion.sources import list_source
from drpixel.models.encoders import is_light, load_encoder
from drpixel.models.images import decode, fit
from drpixel.runtime.cluster import cores

KEYWORDS = ("--set", "embedder=null")


def copies(papers: Path, folder: Path, pages: int) -> int:
    """Byte-distinct copies, until they have `pages` pages. Returns how many they have."""
    folder.mkdir()
    total = 0
    for number, paper in enumerate(itertools.cycle(sorted(papers.glob("*.pdf")))):
        if total >= pages:
            break
        (folder / f"{number}.pdf").write_bytes(paper.read_bytes() + f"\n% copy {number}\n".encode())
        total += pymupdf.open(paper).page_count
    return total


def command(source: Path, *options: str) -> list[str]:
    return [sys.executable, "-m", "drpixel", "ingest", str(source), "--corpus", f"{source}.corpus", "--json", *options]


def seconds_to_ingest(source: Path, *options: str) -> float:
    start = time.perf_counter()
    report = json.loads(subprocess.run(command(source, *options), capture_output=True, check=True).stdout)
    seconds = time.perf_counter() - start
    print(f"  {report}")
    return seconds


def serial_loop(folder: Path, archive: Path) -> float:
    start = time.perf_counter()
    with tarfile.open(archive, "w") as tar:
        for path in sorted(folder.iterdir()):
            for page in pymupdf.open(path):
                page.get_text()
                png = page.get_pixmap(dpi=150).tobytes("png")
                member = tarfile.TarInfo(f"{path.stem}/{page.number + 1}")
                member.size = len(png)
                tar.addfile(member, io.BytesIO(png))
    return time.perf_counter() - start


def pages(papers: Path, work: Path, count: int) -> None:
    total = copies(papers, work / "pdfs", count or 5000)
    ours = seconds_to_ingest(work / "pdfs", *KEYWORDS)
    theirs = serial_loop(work / "pdfs", work / "pages.tar")
    print(f"{total} pages: {total / ours:.1f} against {total / theirs:.1f} pages/s, {theirs / ours:.2f}x", flush=True)
    snapshot, sizes, distinct = Snapshot(Corpus(work / "pdfs.corpus")), [0, 0], set()
    with tarfile.open(work / "pages.tar") as tar:
        for member in tar:
            doc, page = member.name.split("/")
            pair = snapshot.page_images([(doc, int(page))])[0], tar.extractfile(member).read()
            sizes = [sizes[0] + len(pair[0]), sizes[1] + len(pair[1])]
            distinct.add(pair)
    differing = sum(decode(one).tobytes() != decode(other).tobytes() for one, other in distinct)
    print(f"{differing} pages differ in a pixel; {sizes[0] / total / 1000:.0f} KB a page, {sizes[0] / sizes[1]:.2f}x")


def encoder(papers: Path, work: Path, count: int, model: str | None) -> None:
    """Ingest's time, less rendering's CPU time spread over the cores, against the encoder's on all the cores."""
    overrides = [f"embedder.model={model}"] if model else []
    settings = load_settings([], overrides)
    total = copies(papers, work / "pdfs", count or 5000)
    ours = seconds_to_ingest(work / "pdfs", *(f"--set={override}" for override in overrides))

    alone = load_encoder(settings.embedder, cores())
    start, inputs = time.process_time(), []
    for path in (work / "pdfs").iterdir():
        pdf = Pdf(str(path))
        for page in range(pdf.outline(settings.render).pages):
            drawn = pdf.draw(page + 1, settings.render)
            inputs += [drawn.image] if alone.takes_images else passages("\n\n".join(b.text for b in drawn.blocks))
    rendering = (time.process_time() - start) / cores()
    if alone.takes_images:
        inputs = [fit(decode(png), settings.embedder.max_pixels) for png in inputs]
    encode = alone.images if alone.takes_images else alone.passages
    encode(inputs[:2])
    start = time.perf_counter()
    with ThreadPoolExecutor(cores() if is_light(settings.embedder) else 1) as threads:
        list(threads.map(encode, (inputs[first : first + 64] for first in range(0, len(inputs), 64))))
    theirs = time.perf_counter() - start
    print(f"{total} pages: ingest {ours:.0f} s, of which rendering {rendering:.0f} s; the encoder alone {theirs:.0f} s")
    print(f"{theirs / (ours - rendering):.0%} of the encoder's rate")


def memory(papers: Path, work: Path) -> None:
    copies(papers, work / "500 pages", 500)
    copies(papers, work / "5,000 pages", 5000)
    with pymupdf.open() as book:
        for path in sorted((work / "5,000 pages").iterdir()):
            if book.page_count < 2000:
                book.insert_pdf(pymupdf.open(path), links=False)
        book.save(work / "2,000 pages.pdf")
    for name in ("500 pages", "5,000 pages", "2,000 pages.pdf"):
        peaks: dict[str, int] = defaultdict(int)
        driver = psutil.Popen(command(work / name, *KEYWORDS), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while driver.poll() is None:
            with suppress(psutil.Error):
                for role, size in _resident(driver):
                    peaks[role] = max(peaks[role], size)
            time.sleep(0.2)
        assert driver.returncode == 0
        print(f"{name}: " + ", ".join(f"{role} {size / 1e6:.0f} MB" for role, size in peaks.items()))


def _resident(driver: psutil.Process) -> Iterator[tuple[str, int]]:
    yield "driver", driver.memory_info().rss
    for process in driver.children(recursive=True):
        line = " ".join(process.cmdline())
        if "MapBatches" in line or "corpus.sandbox" in line:
            yield "worker" if "MapBatches" in line else "renderer", process.memory_info().rss


def unchanged(work: Path, count: int) -> None:
    """The catalog is written directly: a run with nothing new reads no file and no other table."""
    for number in range(count or 100_000):
        (work / "pdfs" / str(number // 1000)).mkdir(parents=True, exist_ok=True)
        (work / "pdfs" / str(number // 1000) / f"{number}.pdf").write_text(str(number))
    documents = {
        file.source: Document(
            file.source, Path(file.source).stem, file.stamp, f"{number:064}", number << 16, 11, "A title"
        )
        for number, file in enumerate(list_source(work / "pdfs").files, 1)
    }
    corpus = Corpus(work / "pdfs.corpus")
    corpus.create(State("cpu", asdict(load_settings().render)), create_indexes)
    corpus.update(lambda catalog: catalog.documents.update(documents))
    print(f"{len(documents)} documents, nothing new: {seconds_to_ingest(work / 'pdfs'):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("pages", "encoder", "memory", "unchanged"))
    parser.add_argument("papers", type=Path, nargs="?", help="a folder of real PDFs")
    parser.add_argument("--count", type=int, default=0, help="pages, or documents")
    parser.add_argument("--model", help="an encoder other than the cpu profile's")
    parser.add_argument("--keep", type=Path, help="a new folder in which the PDFs and their corpus stay")
    given = parser.parse_args()
    if given.what != "unchanged" and not (given.papers and any(given.papers.glob("*.pdf"))):
        parser.error("name a folder that holds PDFs")
    with tempfile.TemporaryDirectory() as folder:
        (work := given.keep or Path(folder)).mkdir(parents=True, exist_ok=True)
        {
            "pages": lambda: pages(given.papers, work, given.count),
            "encoder": lambda: encoder(given.papers, work, given.count, given.model),
            "memory": lambda: memory(given.papers, work),
            "unchanged": lambda: unchanged(work, given.count),
        }[given.what]()


if __name__ == "__main__":
    main()
