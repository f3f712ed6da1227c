"""Runs a grid of evaluations and writes its report. Submitted again, it does only what is missing.

    ray job submit --working-dir jobs -- python sweep.py main --questions weaviate/irpapers \\
        --corpus s3://papers/corpus --out s3://papers/results/main

It fails while any episode or verdict is still owed after an outage, so that a retry of the job finishes them.
"""

import sys

from drpixel.cli.job_scripts import job_log, job_parser
from drpixel.evaluation.planning import Request
from drpixel.evaluation.report import write_report
from drpixel.evaluation.results_folder import Results
from drpixel.evaluation.workflows import sweep

parser = job_parser(__doc__)
parser.add_argument("grid")
parser.add_argument("--out", required=True, help="a place that outlives the job")
parser.add_argument("--questions", default="")
parser.add_argument("--limit", type=int)
parser.add_argument("--skip-missing", action="store_true")
parser.add_argument("--retrieval-only", action="store_true")
parser.add_argument("--no-pages", action="store_false", dest="pages", help="copy no page images into the report")
options = parser.parse_args()

with job_log():
    given = Request(options.questions, options.corpus, options.config, options.overrides, options.retrieval_only)
    scored = sweep(options.grid, options.out, given, limit=options.limit, skip_missing=options.skip_missing)
    print(write_report(Results(options.out), scored, pages=options.pages))
if errors := [outcome.error for one in scored for outcome in one.outcomes if outcome.error]:
    sys.exit(f"{len(errors)} episodes failed. The first: {errors[0]}")
