"""Trains the reader from a teacher: rollouts, credit, weights, fine-tuning. Submitted again, it does what is missing.

    ray job submit --working-dir jobs -- python distil.py s3://papers/questions/train.jsonl \\
        --held-out s3://papers/questions/eval.jsonl --modality visual --corpus s3://papers/corpus \\
        --out s3://papers/runs/distil --set teacher.model=NAME --set teacher.base_url=URL
"""

import json

from drpixel.api import open_corpus
from drpixel.cli.job_scripts import job_log, job_parser
from drpixel.training.distil import distil
from drpixel.training.rollouts.job import TrainingQuestions

parser = job_parser(__doc__)
parser.add_argument("questions")
parser.add_argument("--out", required=True, help="a place that every node reaches, and that outlives the job")
parser.add_argument("--modality", action="append", default=[])
parser.add_argument("--held-out", action="append", default=[], metavar="QUESTIONS")
parser.add_argument("--limit", type=int)
options = parser.parse_args()

with job_log():
    selection = TrainingQuestions(options.questions, options.modality, options.held_out, options.limit)
    reports = distil(selection, options.out, *open_corpus(options.corpus, options.config, options.overrides))
print(json.dumps(reports, indent=1))
