"""Wrong poses per kilometre, over random buildings and faults: `sim.Scenario`, 100 m of driving for each seed.

    python benchmarks/campaign.py --work FOLDER [--seeds 0-99] [--jobs 4]

The folder keeps each scenario's map and features, so that a later run costs only the localizer. After a change to
anything else, pass `--redo`. To look at a scenario, `--export` it and run `duskloc evaluate` on its map and drive.
"""

import logging
import pickle
from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np

from duskloc import Config, Features, Map, Pipeline, load_config, sim
from duskloc.mapping import build_map
from duskloc.process.runtime import limit_threads
from duskloc.score import USABLE, is_wrong, pose_errors, within
from duskloc.sequences import write_tum
from duskloc.types import Sample


@dataclass(frozen=True)
class Outcome:
    seed: int
    metres: float
    posed: float  # metres of them with a pose
    usable: float  # and with one that is within 25 cm and 10°
    wrong: int
    report: str


def prepare(scenario: sim.Scenario, args: Namespace, config: Config) -> tuple[Map, list[tuple[Features, Sample]]]:
    """The scenario's map, and each frame's features with what else was recorded."""
    folder = args.work / f"{scenario.seed:03d}"
    if "map" in args.redo or not (folder / "map" / "duskloc-map.json").exists():
        build_map(scenario.survey(), folder / "map", config, overwrite=True)
    map_, kept = Map.open(folder / "map"), folder / "features.pickle"
    if "features" in args.redo or not kept.exists():
        pipeline = Pipeline(map_, config)
        frames = [
            (pipeline.extract(pipeline.enhance(s.frame, s.odom_from_camera)), replace(s, frame=None))
            for s in scenario.drive()
        ]
        kept.with_suffix(".part").write_bytes(pickle.dumps(frames))
        kept.with_suffix(".part").replace(kept)
    if args.export:
        write_tum(folder / "survey", scenario.survey())
        write_tum(folder / "drive", scenario.drive())
    return map_, pickle.loads(kept.read_bytes())


def run(seed: int, args: Namespace) -> Outcome:
    logging.disable(logging.WARNING)
    limit_threads(1)
    began, scenario, config = process_time(), sim.Scenario(seed), load_config("default", {"runtime": {"threads": 1}})
    map_, frames = prepare(scenario, args, config)
    localize = Pipeline(map_, config).localize
    estimates = [localize(features, s.odom_from_camera, s.base_from_camera) for features, s in frames]
    metres, degrees = pose_errors([each.map_from_camera for each in estimates], [s.map_from_camera for _, s in frames])
    wrong = np.flatnonzero(is_wrong(metres, degrees))
    wrong = wrong[scenario.knowable[wrong]] if len(wrong) else wrong
    way = scenario.metres
    posed, usable = way[np.isfinite(metres)].sum(), way[within(metres, degrees, USABLE)].sum()
    seconds = process_time() - began
    lines = [f"{seed:3d}  {len(wrong):3d} wrong  {posed / way.sum():4.0%} with a pose  {seconds:4.1f} s  {scenario}"]
    for stretch in np.split(wrong, np.flatnonzero(np.diff(wrong) > 1) + 1) if len(wrong) else ():
        errors = f"up to {metres[stretch].max():.2f} m and {degrees[stretch].max():.0f}°"
        earlier = [event for event in scenario.events if event.frames.start <= stretch[0]]
        cause = "".join(f", after {name} in {during[0]}-{during[-1]}" for name, during in earlier[-1:])
        lines.append(f"       frames {stretch[0]}-{stretch[-1]}: {estimates[stretch[0]].state.value}, {errors}{cause}")
    return Outcome(seed, way.sum(), posed, usable, len(wrong), "\n".join(lines))


def seeds(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seeds", type=seeds, nargs="+", default=[range(100)], help="such as 0-9 17")
    parser.add_argument("--jobs", type=int, default=1, help="processes, of one thread each")
    parser.add_argument("--redo", nargs="+", choices=("map", "features"), default=())
    parser.add_argument("--export", action="store_true", help="also write the survey and the drive, in the TUM layout")
    args = parser.parse_args()
    outcomes = []
    with ProcessPoolExecutor(args.jobs) as pool:
        for outcome in pool.map(partial(run, args=args), [seed for some in args.seeds for seed in some]):
            print(outcome.report, flush=True)
            outcomes.append(outcome)
    metres, posed, usable, wrong = np.sum([(o.metres, o.posed, o.usable, o.wrong) for o in outcomes], axis=0)
    print(f"\n{len(outcomes)} scenarios, {metres / 1000:.2f} km")
    print(f"wrong poses: {wrong:.0f}, or {1000 * wrong / metres:.2f} a kilometre")
    print(f"of the way: {posed / metres:.1%} with a pose, {usable / metres:.1%} within 25 cm and 10°")
    print("seeds with a wrong pose:", *([each.seed for each in outcomes if each.wrong] or ["none"]))


if __name__ == "__main__":
    main()
