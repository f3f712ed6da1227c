"""Top-3 vector search with default settings, beside an exact scan with torch or beside FAISS IVF-Flat.

python benchmarks/search.py FOLDER --pages 1062153 --against torch
python benchmarks/search.py FOLDER --pages 200000 --against faiss

FOLDER keeps the corpus for another run. A million pages need 10 GB of disk, and as much memory for the scan.
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import synthetic
from numpy.typing import NDArray

from drpixel.corpus.store import Corpus
from drpixel.retrieval.search import Searcher

QUERIES = 300
Timing = tuple[float, list[set[int]]]
"""The median milliseconds a query, and the rows found for each."""


def timed(search: Callable[[int], Iterable[int]], count: int = QUERIES) -> Timing:
    seconds, found = [], []
    for query in range(count):
        start = time.perf_counter()
        found.append(set(search(query)))
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds), found


def recall(found: list[set[int]], truth: NDArray[np.int64]) -> float:
    return sum(len(rows & set(best)) for rows, best in zip(found, truth.tolist(), strict=True)) / truth.size


def ours(folder: Path, queries: NDArray[np.float32]) -> tuple[Timing, float]:
    """In a process of its own, so that its memory can be told from the baseline's."""

    class Encoded(Searcher):
        def encode(self, space: Any, query: str) -> NDArray[np.float32]:
            return queries[int(query)]

    searcher = Encoded(Corpus(folder), synthetic.settings())
    timing = timed(lambda query: [synthetic.row_of(hit.doc, hit.page) for hit in searcher.search(str(query), 3)])
    return timing, psutil.Process().memory_info().rss / 1e9


def exact(pages: NDArray[np.float16], queries: NDArray[np.float32]) -> NDArray[np.int64]:
    import torch

    blocks = torch.from_numpy(pages).split(20_000)
    return torch.cat([torch.from_numpy(queries) @ block.float().T for block in blocks], 1).topk(3).indices.numpy()


def with_torch(pages: NDArray[np.float16], queries: NDArray[np.float32]) -> float:
    import torch

    matrix, halves = torch.from_numpy(pages), torch.from_numpy(queries).half()
    return timed(lambda query: (matrix @ halves[query]).topk(3).indices.tolist(), 30)[0]


def with_faiss(
    pages: NDArray[np.float16], queries: NDArray[np.float32], truth: NDArray[np.int64], goal: float
) -> float:
    """The faster of two list counts, each at the fewest probes that reach `goal`, on its better threading."""
    import faiss

    best, floats = float("inf"), pages.astype(np.float32)
    for lists in (round(len(pages) ** 0.5), round(2 * len(pages) ** 0.5)):
        index = faiss.index_factory(synthetic.DIMENSION, f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
        index.cp.max_points_per_centroid = 64
        index.train(floats)
        index.add(floats)
        # A page is found once the list that holds it is probed, so the probes needed can be counted.
        holders = index.quantizer.assign(floats[truth.ravel()], 1).reshape(*truth.shape, 1)
        places = (index.quantizer.assign(queries, lists)[:, None] == holders).argmax(2)
        index.nprobe = int(np.quantile(places, goal, method="inverted_cdf")) + 1
        for index.parallel_mode in (0, 1):
            ms, _ = timed(lambda query, index=index: index.search(queries[query : query + 1], 3)[1][0].tolist(), 100)
            print(f"  FAISS, {index.nprobe} of {lists} lists, parallel mode {index.parallel_mode}: {ms:.1f} ms")
            best = min(best, ms)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pages", type=int, default=1_062_153)
    parser.add_argument("--against", choices=("torch", "faiss"), default="torch")
    parser.add_argument("--topics", choices=synthetic.DECAYS, default="overlapping")
    arguments = parser.parse_args()

    folder = arguments.folder / f"{arguments.topics}-{arguments.pages}"
    if not folder.exists():
        start = time.perf_counter()
        synthetic.build_corpus(folder, arguments.pages, topics=arguments.topics)
        print(f"generated, stored and indexed in {time.perf_counter() - start:.0f} s")
    pages, row = np.empty((arguments.pages, synthetic.DIMENSION), np.float16), 0
    for wave in synthetic.vectors(arguments.pages, arguments.topics):
        pages[row : row + len(wave)], row = wave, row + len(wave)
    queries = synthetic.queries_near(pages[np.random.default_rng(2).choice(len(pages), QUERIES)], arguments.topics)
    truth = exact(pages, queries)

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        (ms, found), gigabytes = process.submit(ours, folder, queries).result()
    reached = recall(found, truth)
    print(f"drpixel: {ms:.1f} ms at recall@3 {reached:.3f}, in {gigabytes:.1f} GB")
    other = with_torch(pages, queries) if arguments.against == "torch" else with_faiss(pages, queries, truth, reached)
    print(f"{arguments.against}: {other:.1f} ms; drpixel is {other / ms:.1f}x as fast")


if __name__ == "__main__":
    main()
