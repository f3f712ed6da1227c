"""Brings a corpus up to date with its sources. Submitted again, it does only what is missing.

    ray job submit --working-dir jobs -- python ingest.py s3://papers/pdfs --corpus s3://papers/corpus

Files that fail are listed in the report and do not fail the job, which would only be run again in vain.
"""

import json
from dataclasses import asdict

import drpixel
from drpixel.cli.job_scripts import job_log, job_parser

parser = job_parser(__doc__, needs_corpus=True)
parser.add_argument("sources", nargs="+")
parser.add_argument("--prune", action="store_true")
parser.add_argument("--retry-failed", action="store_true")

with job_log():
    report = drpixel.ingest(**vars(parser.parse_args()))
print(json.dumps(asdict(report), indent=2))
