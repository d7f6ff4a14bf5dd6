"""A month in a building that changes every day, with and without adding each day's drive to the map.

python benchmarks/upkeep.py [--days 30] [--rooms 1] [--seed 0] [--posed]
"""

import shutil
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from duskloc import DusklocError, Map, Pipeline, load_config, sim
from duskloc.mapping import add_to_map, build_map
from duskloc.score import score
from duskloc.types import Sample

CAMERA = sim.pinhole(320, 240)
SINGLE = load_config("default", {"localize": {"mode": "single"}})
CHANGED_A_DAY = 0.1


def judge(map_: Map, queries: list[Sample]) -> str:
    """Percent fine, wrong poses, and the shift that the poses have in common, in centimetres."""
    pipeline = Pipeline(map_, SINGLE)
    poses, truth = [pipeline(each.frame).map_from_camera for each in queries], [q.map_from_camera for q in queries]
    shifts = [pose[:3, 3] - true[:3, 3] for pose, true in zip(poses, truth, strict=True) if pose is not None]
    result = score(poses, truth)
    return f"{result.fine:.0f} | {result.wrong} | {100 * np.linalg.norm(np.median(shifts, axis=0)):.1f}"


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name, default in ("days", 30), ("rooms", 1), ("seed", 0):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--posed", action="store_true", help="Give the drives their true poses, and trust them.")
    args = parser.parse_args()
    building = sim.Building(args.seed, args.rooms)
    print("| Day | Keyframes | Size | Fine % | Wrong | Drift, cm | Never updated: fine % | Wrong | Drift, cm |")
    print("| --- " * 9 + "|")
    with TemporaryDirectory() as work:
        first = build_map(sim.survey(building, CAMERA), Path(work, "first"), load_config())
        map_ = Map.open(shutil.copytree(first.folder, Path(work, "updated")))
        for day in range(1, args.days + 1):
            if day > 1:
                building = building.rearranged(CHANGED_A_DAY, seed=day)
                drive = sim.drive(building, CAMERA, light="lit", rate=2.4, seed=day, people=1)
                samples = drive if args.posed else (replace(each, map_from_camera=None) for each in drive)
                try:
                    map_ = add_to_map(samples, map_.folder, load_config(), args.posed, name=f"day-{day}")
                except DusklocError as error:
                    print(f"day {day} is refused: {error}")
            if day == 1 or day % 10 == 0 or day == args.days:
                queries = list(sim.drive(building, CAMERA, light="dark", rate=4, seed=1000 + day))
                size = size_of(map_.folder) / size_of(first.folder)
                print(f"| {day} | {len(map_)} | {size:.2f}× | {judge(map_, queries)} | {judge(first, queries)} |")


if __name__ == "__main__":
    main()
