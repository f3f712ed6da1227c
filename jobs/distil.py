"""Trains the reader from a teacher: rollouts, credit, weights, fine-tuning. Submitted again, it does what is missing.

    ray job submit --working-dir jobs -- python distil.py s3://papers/questions/train.jsonl \\
        --held-out s3://papers/questions/eval.jsonl --modality visual --corpus s3://papers/corpus \\
        --out s3://papers/runs/distil --set teacher.model=NAME --set teacher.base_url=URL
"""

import argparse
import json
import logging
import sys

from drpixel.api import open_corpus
from drpixel.errors import DrpixelError
from drpixel.training.distil import distil
from drpixel.training.rollouts import Syllabus

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("questions")
parser.add_argument("--out", required=True, help="a place that every node reaches, and that outlives the job")
parser.add_argument("--corpus", help="a place that every node reaches")
parser.add_argument("--modality", action="append", default=[])
parser.add_argument("--held-out", action="append", default=[], metavar="QUESTIONS")
parser.add_argument("--limit", type=int)
parser.add_argument("--config", action="append", default=[])
parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
options = parser.parse_args()

logging.basicConfig(format="%(message)s")
logging.getLogger("drpixel").setLevel(logging.INFO)
try:
    syllabus = Syllabus(options.questions, options.modality, options.held_out, options.limit)
    print(
        json.dumps(distil(syllabus, options.out, *open_corpus(options.corpus, options.config, options.set)), indent=1)
    )
except DrpixelError as error:
    sys.exit(str(error))
