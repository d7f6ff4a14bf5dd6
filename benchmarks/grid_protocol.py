"""The second paper's experiment in the rendered building: a 1.3 m × 1.5 m grid with 12 headings a point.

python benchmarks/grid_protocol.py [paper] [default] [--dark-maps]
"""

from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from duskloc import Features, Fix, Map, Pipeline, load_config, sim
from duskloc.geometry import Pose, planar_pose, separation
from duskloc.localize.papers.vlmsf import VlmsfLocator, hash_similarity, histogram_similarity
from duskloc.mapping import build_map
from duskloc.process.progress import track
from duskloc.score import FINE, is_wrong, within

STEP, HEADINGS, QUERIES = np.array([1.3, 1.5]), 12, 180
LIGHTS = {"evenly dark": "dark", "locally dark": "lamps"}
AIM = np.radians(3)  # how far a camera set down by hand is off its heading

Method = Callable[[Features], Pose | None]


def queries(building: sim.Building, between: bool, rng: np.random.Generator) -> np.ndarray:
    """(QUERIES, 4, 4): on grid points at a mapped heading, or anywhere in their cells at any heading."""
    points, poses = sim.grid(building, tuple(STEP)), []
    while len(poses) < QUERIES:
        point = points[rng.integers(len(points))] + between * rng.uniform(-0.5, 0.5, 2) * STEP
        heading = rng.integers(HEADINGS) + between * rng.random()
        if building.is_free(point):
            poses.append(planar_pose(*point, heading * 2 * np.pi / HEADINGS + rng.uniform(-AIM, AIM)))
    return np.array(poses)


def rivals(map_: Map) -> dict[str, Method]:
    """The paper's comparison, all on the same enhanced features."""
    seen, poses = map_.appearance, map_.map_from_cameras
    unconfirmed = VlmsfLocator(map_, load_config("paper", {"vlmsf": {"confirm": False}}))
    return {
        "Histogram": lambda query: poses[histogram_similarity(query.histogram, seen.histograms).argmax()],
        "pHash": lambda query: poses[hash_similarity(query.phash, seen.phashes).argmax()],
        "VGG-16": lambda query: poses[(map_.places @ query.place).argmax()],
        "VLMSF, unconfirmed": lambda query: fix.map_from_camera if isinstance(fix := unconfirmed(query), Fix) else None,
    }


def row(name: str, errors: dict[str, list[tuple[float, float]]]) -> str:
    """Errors are metres and radians, NaN for a refusal."""
    by_light = [np.array(errors[light]).T for light in LIGHTS]
    metres, radians = np.hstack(by_light)
    right = [100 * np.mean(within(m, np.degrees(r), FINE)) for m, r in (*by_light, (metres, radians))]
    wrong = is_wrong(metres, np.degrees(radians)).sum()
    cells = [*(f"{share:.1f}" for share in right), np.isnan(metres).sum(), wrong, f"{100 * np.nanmean(metres):.1f}"]
    return f"| {name} | {' | '.join(map(str, cells))} |"


def run(preset: str, building: sim.Building, dark_maps: bool, folder: str) -> None:
    config = load_config(preset, {"localize": {"mode": "single"}})
    turns = np.arange(HEADINGS) * 2 * np.pi / HEADINGS
    stations = np.array([planar_pose(*point, turn) for point in sim.grid(building, tuple(STEP)) for turn in turns])
    maps = {
        light: build_map(sim.Recording(building, stations, light=light, seed=10**6), f"{folder}/{light}", config)
        for light in (LIGHTS.values() if dark_maps else ["lit"])
    }
    for between in (False, True):
        errors: dict = defaultdict(lambda: defaultdict(list))
        seconds = 0.0
        halves = np.split(queries(building, between, np.random.default_rng(int(between))), len(LIGHTS))
        for (label, light), poses in zip(LIGHTS.items(), halves, strict=True):
            map_ = maps[light if dark_maps else "lit"]
            pipeline, others = Pipeline(map_, config), rivals(map_) if preset == "paper" else {}
            for sample in track(sim.Recording(building, poses, light=light), label):
                began = process_time()
                features = pipeline.extract(pipeline.enhance(sample.frame))
                own = pipeline.localize(features).map_from_camera
                seconds += process_time() - began
                answers = {name: method(features) for name, method in others.items()} | {f"Preset `{preset}`": own}
                for name, pose in answers.items():
                    errors[name][label].append(
                        [np.nan] * 2 if pose is None else separation(pose, sample.map_from_camera)
                    )
        print(f"\n{'Between' if between else 'On'} grid points: {len(map_)} keyframes, ", end="")
        print(f"{1000 * seconds / QUERIES:.0f} ms of CPU a query with preset {preset}\n")
        print("| Method | Right, evenly dark | Locally dark | All | Refused | Wrong | Mean cm |\n" + "|---" * 7 + "|")
        print(*(row(name, by_light) for name, by_light in errors.items()), sep="\n", flush=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=["paper", "default"])
    parser.add_argument("--rooms", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dark-maps", action="store_true", help="Map in the queries' light, as the paper did.")
    args = parser.parse_args()
    for preset in args.presets:
        with TemporaryDirectory() as scratch:
            run(preset, sim.Building(args.seed, rooms=args.rooms), args.dark_maps, scratch)
