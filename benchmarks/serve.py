"""Requests a second of `POST /search`, against a server built the way of the paper's own.

    python benchmarks/serve.py build FOLDER PDFS    # once; the page images come from these PDFs
    python benchmarks/serve.py run FOLDER

Both servers load the same encoder: MiniLM with a layer that takes each query near one of the 4,096-value pages.
The baseline takes a lock, encodes, scans float32 vectors in memory with BLAS on every core, and outside the
lock reads its images from memory and gzips at the fastest level. Neither server caches any result.
"""

import asyncio
import base64
import gzip
import itertools
import json
import pickle
import random
import subprocess
import sys
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import aiohttp
import numpy as np
import synthetic
import typer

from drpixel.corpus.catalog import Catalog
from drpixel.corpus.store import Corpus
from drpixel.documents.png import encode_png
from drpixel.index.vector_spaces import encoder_of

sys.path.append(str(Path(__file__).parent.parent))
from tests.service.server import serve

PAGES, QUERIES, CLIENTS, K = 100_000, 300, 16, 3
_ILLUSTRATED = 8  # so many of each query's nearest pages get a real image

app = typer.Typer(help=__doc__, add_completion=False)


@app.command()
def build(folder: Path, pdfs: Path) -> None:
    folder.mkdir(parents=True)
    pngs, queries = _pages_and_queries(pdfs)
    vectors = np.concatenate(list(synthetic.vectors(PAGES)))
    targets = synthetic.queries_near(vectors[np.random.default_rng(2).choice(PAGES, QUERIES, replace=False)])
    _save_encoder(folder / "encoder", queries, targets)
    nearest = np.argpartition(-(targets @ vectors.astype(np.float32).T), _ILLUSTRATED)[:, :_ILLUSTRATED]
    images = dict(zip(np.unique(nearest).tolist(), itertools.cycle(pngs)))
    np.save(folder / "vectors.npy", vectors)
    (folder / "images.pickle").write_bytes(pickle.dumps(images))
    (folder / "queries.json").write_text(json.dumps(queries))

    def name_encoder(catalog: Catalog) -> None:
        space = catalog.state.space
        catalog.state.space = replace(space, embedder=space.embedder | {"model": str(folder.resolve() / "encoder")})

    synthetic.build_corpus(folder / "corpus", PAGES, images).update(name_encoder)


def _pages_and_queries(pdfs: Path) -> tuple[list[bytes], list[str]]:
    """A query is twelve words from a page."""
    import pymupdf

    pngs, queries = [], {}
    pages = [page for path in sorted(pdfs.glob("*.pdf")) for page in pymupdf.open(path)]
    for page in random.Random(0).sample(pages, len(pages)):
        if len(words := page.get_text().split()) > 100 and len(queries) < QUERIES:
            pixels = page.get_pixmap(dpi=150)
            pngs.append(encode_png(np.frombuffer(pixels.samples, np.uint8).reshape(pixels.h, pixels.w, 3)))
            queries[" ".join(words[60:72])] = None
    if len(queries) < QUERIES:
        sys.exit(f"{pdfs} must hold at least {QUERIES} pages of text.")
    return pngs, list(queries)


def _save_encoder(folder: Path, queries: list[str], targets: Any) -> None:
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    weights = torch.from_numpy(np.linalg.lstsq(model.encode(queries), targets)[0].T.copy())
    model.append(Dense(*weights.shape[::-1], bias=False, activation_function=torch.nn.Identity(), init_weight=weights))
    model.save(str(folder), create_model_card=False)


@app.command(hidden=True)
def baseline(folder: Path) -> None:
    space = Corpus(folder / "corpus").catalog().state.space
    encoder, lock = encoder_of(space), threading.Lock()
    vectors = np.load(folder / "vectors.npy").astype(np.float32)
    images = pickle.loads((folder / "images.pickle").read_bytes())

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                scores = vectors @ encoder.queries([request["query"]])[0]
                best = np.argpartition(-scores, request["k"])[: request["k"]]
            hits = [
                {
                    "doc": str(row // synthetic.DOCUMENT_PAGES),
                    "corpus": "synthetic",
                    "score": float(scores[row]),
                    "page_idx": row % synthetic.DOCUMENT_PAGES,
                    "image_b64": base64.b64encode(images[row]).decode(),
                }
                for row in best[np.argsort(-scores[best])].tolist()
            ]
            body = gzip.compress(json.dumps({"hits": hits}).encode(), 1)
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments: Any) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


@app.command()
def run(folder: Path, seconds: float = 20) -> None:
    """One server at a time, so that neither pays for the other's idle processes."""
    queries = json.loads((folder / "queries.json").read_text())
    with subprocess.Popen([sys.executable, __file__, "baseline", folder], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            theirs, exact = _measure("baseline", process.stdout.readline().strip(), queries, seconds)
        finally:
            process.terminate()
    with serve("--corpus", folder / "corpus") as server:
        ours, found = _measure("drpixel", server.url, queries, seconds)
    agreement = np.mean([len(exact[query] & found[query]) / K for query in exact.keys() & found.keys()])
    print(f"{ours / theirs:.2f}x the requests a second, with {agreement:.1%} of the exact scan's pages")


def _measure(name: str, url: str, queries: list[str], seconds: float) -> tuple[float, dict[str, set[int]]]:
    async def load(seconds: float) -> tuple[float, list[float], list[int], dict[str, set[int]]]:
        latencies, sizes, found, turns = [], [], {}, itertools.cycle(queries)

        async def client() -> None:
            while (sent := time.perf_counter()) < started + seconds:
                query = next(turns)
                async with session.post("/search", json={"paradigm": "page", "query": query, "k": K}) as response:
                    body = await response.read()
                hits = json.loads(body)["hits"]
                latencies.append(time.perf_counter() - sent)
                sizes.append(len(body))
                found[query] = {synthetic.row_of(hit["doc"], hit["page_idx"] + 1) for hit in hits}

        async with aiohttp.ClientSession(url, raise_for_status=True) as session:
            started = time.perf_counter()
            await asyncio.gather(*(client() for _ in range(CLIENTS)))
            return len(latencies) / (time.perf_counter() - started), latencies, sizes, found

    asyncio.run(load(3))  # warms it up
    rate, latencies, sizes, found = asyncio.run(load(seconds))
    p50, p99 = 1000 * np.percentile(latencies, [50, 99])
    print(
        f"{name:9} {rate:5.1f} requests/s  p50 {p50:5.0f} ms  p99 {p99:5.0f} ms  {np.mean(sizes) / 1e6:.2f} MB a reply"
    )
    return rate, found


if __name__ == "__main__":
    app()
