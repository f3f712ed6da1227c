"""The nightly refresh: fetches what is new in the arXiv categories that the corpus follows.

    ray job submit --working-dir jobs -- python refresh_arxiv.py --corpus s3://papers/corpus

Papers that fail are listed in the report and tried again the next night; they do not fail the job.
"""

import json
from dataclasses import asdict

from drpixel.api import open_to_build
from drpixel.cli.job_scripts import job_log, job_parser
from drpixel.ingestion.arxiv.harvest import harvest

parser = job_parser(__doc__, needs_corpus=True)
parser.add_argument("--category", action="append", default=[], help="by default, those of earlier runs")
parser.add_argument("--since", default="", metavar="DATE")
parser.add_argument("--limit", type=int, help="the most papers to download in one run")
options = parser.parse_args()

with job_log():
    corpus, settings = open_to_build(options.corpus, options.config, options.overrides)
    report = harvest(corpus, settings, categories=options.category, since=options.since, limit=options.limit)
print(json.dumps(asdict(report), indent=2))
