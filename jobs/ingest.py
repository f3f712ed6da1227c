"""Brings a corpus up to date with its sources. Submitted again, it does only what is missing.

    ray job submit --working-dir jobs -- python ingest.py s3://papers/pdfs --corpus s3://papers/corpus

Files that fail are listed in the report and do not fail the job, which would only be run again in vain.
"""

import argparse
import json
import sys
from dataclasses import asdict

import drpixel
from drpixel.errors import DrpixelError

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("sources", nargs="+")
parser.add_argument("--corpus", required=True, help="a place that outlives the job and that every node reaches")
parser.add_argument("--prune", action="store_true")
parser.add_argument("--retry-failed", action="store_true")
parser.add_argument("--config", action="append")
parser.add_argument("--set", action="append", dest="overrides", metavar="KEY=VALUE")

try:
    report = drpixel.ingest(**vars(parser.parse_args()))
except DrpixelError as error:
    sys.exit(str(error))
print(json.dumps(asdict(report), indent=2))
