"""The tables of docs/accuracy.md, on recorded cases: folders that each hold a `map` and a `query` sequence.

    python benchmarks/accuracy.py DATA/cases --darken darken.py --work FOLDER [--sections single track ...]

`--darken` is a script that copies a sequence as if recorded in poor light: `darken.py SEQUENCE OUT --level NAME`.
"""

import subprocess
import sys
from argparse import ArgumentParser
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from duskloc import Map, Pipeline, load_config, open_sequence, sim
from duskloc.geometry import difference
from duskloc.mapping import build_map
from duskloc.score import Score, score

KITCHEN = [("kitchen", level) for level in ("dim", "dark", "night", "lamps")]
REAL = [("lom_sofa", ""), ("lom_buu", ""), ("lom_shrub", "")]
QUERIES = [*REAL, ("pavilion", ""), ("kitchen", ""), *KITCHEN, ("office", ""), ("office", "dark")]
CHI_SQUARE_95 = 12.592  # 6 degrees


@dataclass(frozen=True)
class Bench:
    cases: Path
    darken: Path
    work: Path

    def query(self, case: str, level: str) -> Path:
        lit, dark = self.cases / case / "query", self.work / f"{case}_{level}"
        if level and not (dark / "rgb.txt").exists():
            subprocess.run([sys.executable, self.darken, lit, dark, "--level", level], check=True)
        return dark if level else lit

    @cache  # noqa: B019
    def map(self, case: str, features: str = "dusknet") -> Map:
        config = load_config("default", {"features": {"method": features}})
        survey = open_sequence(self.cases / case / "map", config.source, truth=True)
        return build_map(survey, self.work / "maps" / f"{case}_{features}", config, overwrite=True)

    def run(self, map_: Map, query: Path, mode="single", enhancer="none", odometry=False, most=None) -> Score:
        settings = {"localize": {"mode": mode}, "enhance": {"method": enhancer}}
        config = load_config("default", map_.config.model_dump(), settings)
        pipeline, sequence = Pipeline(map_, config), open_sequence(query, config.source, truth=True)
        samples = islice(sequence, 0, None, -(-len(sequence) // (most or len(sequence))))
        results = [(pipeline(s.frame, s.odom_from_camera if odometry else None), s.map_from_camera) for s in samples]
        return score([estimate.map_from_camera for estimate, _ in results], [truth for _, truth in results])


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def name(case: str, level: str) -> str:
    return f"`{case}` {level}".strip()


def brief(result: Score) -> str:
    return f"{result.fine:g} / {result.wrong}"


def single(bench: Bench) -> None:
    header("Query", "Frames", "Published", "Fine %", "Wrong", "Median error")
    for case, level in QUERIES:
        result = bench.run(bench.map(case), bench.query(case, level))
        median = f"{result.median_cm} cm, {result.median_deg}°"
        row(name(case, level), result.frames, result.published, result.fine, result.wrong, median)


def track(bench: Bench) -> None:
    header("Query", "No odometry", "With odometry")
    for case, level in [*KITCHEN, ("office", "dark"), ("pavilion", "")]:
        query = bench.query(case, level)
        choices = (False, True) if (query / "odometry.txt").exists() else (False,)
        row(name(case, level), *(brief(bench.run(bench.map(case), query, "track", odometry=use)) for use in choices))


def elsewhere(bench: Bench) -> None:
    header("Map", "Frames of other cases", "Poses published")
    for mapped in dict(QUERIES):
        queries = [bench.query(*query) for query in dict(QUERIES).items() if query[0] != mapped]
        results = [bench.run(bench.map(mapped), query, most=50) for query in queries]
        row(name(mapped, ""), sum(result.frames for result in results), sum(result.published for result in results))


def covariance(bench: Bench) -> None:
    building = sim.Building(seed=7, rooms=2)
    map_ = build_map(sim.survey(building), bench.work / "maps" / "rendered", load_config(), overwrite=True)
    header("Rendered drive", "Frames with a pose", "Inside the 95% region", "Median error")
    for label, mode, odometry, drive in (
        ("single, dark", "single", False, sim.drive(building, light="dark", rate=2)),
        ("single, night", "single", False, sim.drive(building, light="night", rate=2, seed=1)),
        ("single, lamps", "single", False, sim.drive(building, light="lamps", rate=2, seed=2)),
        ("track, dark", "track", False, sim.drive(building, rate=10, frames=400)),
        ("track, dark, odometry", "track", True, sim.drive(building, rate=10, frames=400)),
    ):
        pipeline, errors, surprises = Pipeline(map_, load_config("default", {"localize": {"mode": mode}})), [], []
        for sample in drive:
            estimate = pipeline(sample.frame, sample.odom_from_camera if odometry else None)
            if estimate.map_from_camera is not None:
                errors.append(difference(estimate.map_from_camera, sample.map_from_camera))
                surprises.append(errors[-1] @ np.linalg.solve(estimate.covariance, errors[-1]))
        inside, metres = np.mean(np.less(surprises, CHI_SQUARE_95)), np.linalg.norm(np.array(errors)[:, :3], axis=1)
        row(label, f"{len(errors)} of {len(drive)}", f"{inside:.1%}", f"{100 * np.median(metres):.1f} cm")


def ablation(bench: Bench) -> None:
    queries = [("lom_buu", ""), ("pavilion", ""), ("kitchen", "night"), ("kitchen", "lamps")]
    header("Features", "Enhancer", *(name(*query) for query in queries))
    for features in ("dusknet", "sift", "orb"):
        for enhancer in ("none", "gain", "nealmf", "transformer"):
            runs = (bench.run(bench.map(q[0], features), bench.query(*q), "single", enhancer, most=50) for q in queries)
            row(f"`{features}`", f"`{enhancer}`", *map(brief, runs))


if __name__ == "__main__":
    sections = {section.__name__: section for section in (single, track, elsewhere, covariance, ablation)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--darken", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="for maps and darkened queries; the latter are kept")
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections))
    arguments = parser.parse_args()
    bench = Bench(arguments.cases, arguments.darken, arguments.work)
    for section in arguments.sections:
        sections[section](bench)
