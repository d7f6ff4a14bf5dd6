"""The `paper` preset on recorded cases: folders that each hold a `map` and a `query` sequence with true poses.

python benchmarks/paper_cases.py DATA/cases/*
"""

from argparse import ArgumentParser
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from duskloc import Pipeline, load_config, open_sequence
from duskloc.geometry import separation
from duskloc.mapping import build_map

MOST_QUERIES = 100  # a longer sequence is thinned evenly


def row(case: Path, folder: Path) -> str:
    config = load_config("paper", {"localize": {"mode": "single"}})
    map_ = build_map(open_sequence(case / "map", config.source, truth=True), folder, config)
    pipeline, query = Pipeline(map_, config), open_sequence(case / "query", config.source, truth=True)
    usable, answers, possible = [], [], []
    for sample in islice(query, 0, None, -(-len(query) // MOST_QUERIES)):
        if sample.frame is None or sample.map_from_camera is None:
            continue
        metres, radians = separation(map_.map_from_cameras, sample.map_from_camera)
        near = (metres <= 0.25) & (radians <= np.radians(10))
        fix = pipeline(sample.frame).fix
        possible.append(near.any())
        usable.append(bool(fix and near[fix.keyframe]))
        if fix:
            answers.append((metres[fix.keyframe], np.degrees(radians[fix.keyframe])))
    metres, degrees = np.reshape(answers, (-1, 2)).T
    medians = f"{np.median(metres):.2f} m, {np.median(degrees):.1f}°" if answers else ""
    cells = [len(usable), len(answers), sum(usable), sum(possible), sum((metres > 0.5) | (degrees > 15)), medians]
    return f"| `{case.name}` | {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    cases = parser.parse_args().cases
    print("| Case | Queries | Answered | Usable | Usable at best | Wrong | Median error |\n" + "|---" * 7 + "|")
    for case in cases:
        with TemporaryDirectory() as scratch:
            print(row(case, Path(scratch) / "map"), flush=True)
