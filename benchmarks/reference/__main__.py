"""Scores the reference pipeline. From `benchmarks/`:

python -m reference SURVEY QUERY... [--features sift] [--brighteners none clahe stretch] [--step 10]
"""

from argparse import ArgumentParser
from itertools import islice
from pathlib import Path

from duskloc import open_sequence
from duskloc.score import score
from reference import Reference
from reference.features import BRIGHTENERS, RATIOS

parser = ArgumentParser(description=__doc__)
parser.add_argument("survey", type=Path)
parser.add_argument("queries", type=Path, nargs="+")
parser.add_argument("--features", choices=RATIOS, default="sift")
parser.add_argument("--brighteners", nargs="+", choices=BRIGHTENERS, default=["stretch"])
parser.add_argument("--step", type=int, default=1, help="take one frame of a query in this many")
args = parser.parse_args()

reference = Reference(open_sequence(args.survey, truth=True, depth=False), args.features)
for query in args.queries:
    for brightener in args.brighteners:
        samples = islice(open_sequence(query, truth=True, depth=False), 0, None, args.step)
        poses = [(reference(sample.frame, brightener), sample.map_from_camera) for sample in samples]
        print(query, args.features, brightener, score(*zip(*poses, strict=True)), flush=True)
