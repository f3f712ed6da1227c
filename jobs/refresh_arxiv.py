"""The nightly refresh: fetches what is new in the arXiv categories that the corpus follows.

    ray job submit --working-dir jobs -- python refresh_arxiv.py --corpus s3://papers/corpus

Papers that fail are listed in the report and tried again the next night; they do not fail the job.
"""

import argparse
import json
import logging
import sys
from dataclasses import asdict

from drpixel.api import open_to_build
from drpixel.corpus.arxiv.harvest import harvest
from drpixel.errors import DrpixelError

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--corpus", required=True, help="a place that outlives the job and that every node reaches")
parser.add_argument("--category", action="append", default=[], help="by default, those of earlier runs")
parser.add_argument("--since", default="", metavar="DATE")
parser.add_argument("--limit", type=int, help="the most papers to download in one run")
parser.add_argument("--config", action="append")
parser.add_argument("--set", action="append", dest="overrides", metavar="KEY=VALUE")
options = parser.parse_args()
logging.basicConfig(format="%(asctime)s %(message)s")
logging.getLogger("drpixel").setLevel(logging.INFO)

try:
    corpus, settings = open_to_build(options.corpus, options.config, options.overrides)
    report = harvest(corpus, settings, categories=options.category, since=options.since, limit=options.limit)
except DrpixelError as error:
    sys.exit(str(error))
print(json.dumps(asdict(report), indent=2))
