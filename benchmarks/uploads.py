"""The bytes of a page as an endpoint is sent it, and whether its small print and its tables still read the same.

    python benchmarks/uploads.py FOLDER [FOLDER ...]

Bytes are summed over a seeded sample of each folder's pages. Legibility is the share of the PDF's own words that OCR
finds in the image, on the pages of that sample with the most small print and the most numbers.
"""

import random
import re
import sys
from collections import Counter
from pathlib import Path

import pymupdf

from drpixel.config import load_settings
from drpixel.documents.formats.pdf import Pdf
from drpixel.documents.ocr import read_lines
from drpixel.models.chat.compact_images import compact

PAGES, READ = 100, 4
SMALL = 8  # points
KINDS = {
    "small print": lambda word, size: size <= SMALL,
    "numbers": lambda word, size: bool(re.fullmatch(r"\d[\d.,]*\d", word)),
}


def words_of(path: Path, number: int, kind: str) -> Counter[str]:
    with pymupdf.open(path) as pdf:
        blocks = pdf[number - 1].get_text("dict")["blocks"]
    spans = [span for block in blocks for line in block.get("lines", ()) for span in line["spans"]]
    return Counter(word for span in spans for word in span["text"].split() if KINDS[kind](word, span["size"]))


def found(words: Counter[str], image: bytes) -> int:
    text = "\n".join(line.text.replace(" ", "") for line in read_lines(image))
    return sum(min(count, text.count(word)) for word, count in words.items())


def main() -> None:
    for folder in map(Path, sys.argv[1:]):
        pages = [(path, page.number + 1) for path in sorted(folder.rglob("*.pdf")) for page in pymupdf.open(path)]
        sample = random.Random(0).sample(pages, min(PAGES, len(pages)))
        stored = {(path, number): Pdf(str(path)).draw(number, load_settings().render).image for path, number in sample}
        sent = {page: compact(image)[1] for page, image in stored.items()}
        before, after = (sum(map(len, images.values())) / len(sample) for images in (stored, sent))
        print(f"{folder.name}: {before / 1e3:.0f} KB a page stored, {after / 1e3:.0f} KB sent: {after / before:.2f}")
        for kind in KINDS:
            words = {page: words_of(*page, kind) for page in sample}
            read = sorted(sample, key=lambda page: -words[page].total())[:READ]
            total = sum(words[page].total() for page in read)
            shares = [sum(found(words[page], images[page]) for page in read) / total for images in (stored, sent)]
            print(f"  {kind}, {total} words: {shares[0]:.1%} read as stored, {shares[1]:.1%} as sent", flush=True)


if __name__ == "__main__":
    main()
