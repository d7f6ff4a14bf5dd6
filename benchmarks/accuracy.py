"""The tables of docs/accuracy.md, on recorded cases: folders that each hold a `map` and a `query` sequence.

    python benchmarks/accuracy.py CASES --work FOLDER [--sections single track ...]

The folder keeps the maps and the darkened queries. Empty it after a change to mapping.
"""

from argparse import ArgumentParser
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from time import process_time

import numpy as np

from darken import darken_sequence
from duskloc import Config, Map, Pipeline, State, load_config, open_sequence, sim
from duskloc.geometry import deviations, difference, separation
from duskloc.mapping import build_map
from duskloc.score import Score, pose_errors, score

KITCHEN = [("kitchen", level) for level in ("dim", "dark", "night", "lamps")]
REAL = [("lom_sofa", ""), ("lom_buu", ""), ("lom_shrub", ""), ("infrared", "")]
QUERIES = [*REAL, ("pavilion", ""), ("albert", ""), ("kitchen", ""), *KITCHEN, ("office", ""), ("office", "dark")]
CHI_SQUARE_95, OF_POSITION_95 = 12.592, 7.815  # 6 and 3 degrees


@dataclass(frozen=True)
class Result:
    score: Score
    fine: float  # of the frames that the survey covered, where the case lists them; otherwise of all
    inside: float  # the share of positions that lie in their 95% region
    sigma: float  # metres, the median along the worst axis
    seconds: float  # of CPU a frame, the mean


@dataclass(frozen=True)
class Bench:
    cases: Path
    work: Path

    def query(self, case: str, level: str) -> Path:
        lit, dark = self.cases / case / "query", self.work / f"{case}_{level}"
        if level and not (dark / "rgb.txt").exists():
            darken_sequence(lit, dark, level)
        return dark if level else lit

    @cache  # noqa: B019
    def map(self, case: str, features: str = "dusknet") -> Map:
        folder, config = self.work / "maps" / f"{case}_{features}", settings(features={"method": features})
        if (folder / "duskloc-map.json").exists():
            return Map.open(folder)
        return build_map(open_sequence(self.cases / case / "map", config.source, truth=True), folder, config)

    def run(self, map_: Map, query: Path, mode="single", enhancer="none", odometry=False, most=None) -> Result:
        config = settings(
            features=map_.config.features.model_dump(), localize={"mode": mode}, enhance={"method": enhancer}
        )
        pipeline, sequence = Pipeline(map_, config), open_sequence(query, config.source, truth=True)
        estimates, truths, seconds = [], [], 0.0
        for sample in islice(sequence, 0, None, -(-len(sequence) // (most or len(sequence)))):
            began = process_time()
            estimates.append(pipeline(sample.frame, sample.odom_from_camera if odometry else None))
            seconds += process_time() - began
            truths.append(sample.map_from_camera)
        poses, stamps = [each.map_from_camera for each in estimates], np.array([each.stamp / 1e9 for each in estimates])
        listed = np.loadtxt(query / "covered.txt") if (query / "covered.txt").exists() else stamps
        covered = [
            truth if np.abs(listed - at).min() < 1e-3 else None for truth, at in zip(truths, stamps, strict=True)
        ]
        posed = [(each, truth) for each, truth in zip(estimates, truths, strict=True) if each.covariance is not None]
        errors = [(difference(each.map_from_camera, truth)[:3], each.covariance[:3, :3]) for each, truth in posed]
        inside = sum(error @ np.linalg.solve(covariance, error) < OF_POSITION_95 for error, covariance in errors)
        sigma = np.median([deviations(each.covariance)[0] for each, _ in posed] or np.nan)
        return Result(
            score(poses, truths), score(poses, covered).fine, inside / max(len(posed), 1), sigma, seconds / len(poses)
        )


def settings(**sections: dict) -> Config:
    return load_config("default", {"runtime": {"threads": 1}}, sections)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def name(case: str, level: str) -> str:
    return f"`{case}` {level}".strip()


def brief(result: Result) -> str:
    return f"{result.fine:g} / {result.score.wrong}"


def single(bench: Bench) -> None:
    header("Query", "Published", "Fine %", "Wrong", "Median error", "Mean ms")
    for case, level in [*QUERIES, ("kitchen", "smeared")]:
        result = bench.run(bench.map(case), bench.query(case, level))
        found, median = result.score, f"{result.score.median_cm} cm, {result.score.median_deg}°"
        published = f"{found.published} of {found.frames}"
        row(name(case, level), published, result.fine, found.wrong, median, f"{1000 * result.seconds:.0f}")


def track(bench: Bench) -> None:
    header("Query", "Odometry", "Fine %", "Of all: fine / usable", "Wrong", "In the 95% region", "Median σ", "Mean ms")
    darkest = [("kitchen", "black"), ("kitchen", "abyss")]
    for case, level in [("albert", ""), ("albert", "night"), *KITCHEN, *darkest, ("office", "dark"), ("pavilion", "")]:
        query = bench.query(case, level)
        for odometry in (True, False) if (case, level) in KITCHEN else [(query / "odometry.txt").exists()]:
            result = bench.run(bench.map(case), query, "track", odometry=odometry)
            counts = result.fine, f"{result.score.fine} / {result.score.usable}", result.score.wrong
            doubt = f"{result.inside:.1%}", f"{100 * result.sigma:.1f} cm"
            row(name(case, level), "yes" if odometry else "no", *counts, *doubt, f"{1000 * result.seconds:.0f}")


def swapped(bench: Bench) -> None:
    """`kitchen`'s query is the survey, and its survey the query: a hand-held camera that strays much further."""
    case = bench.work / "cases" / "swapped"
    if not case.exists():
        case.mkdir(parents=True)
        for half, other in ("map", "query"), ("query", "map"):
            (case / half).symlink_to((bench.cases / "kitchen" / other).resolve())
    bench = Bench(case.parent, bench.work)
    result = bench.run(bench.map(case.name), bench.query(case.name, "night"), "track")
    header("Query", "Fine %", "Usable %", "Wrong")
    row("`kitchen` night, swapped", result.fine, result.score.usable, result.score.wrong)


def unmapped(bench: Bench) -> None:
    """The survey covers the first 3 m of a rendered drive, which then goes on for 29 m through rooms and corridors."""
    header("Building", "Frames with a pose", "Off the map", "Worst error")
    for seed in range(10, 15):
        building = sim.Building(seed, rooms=4)
        drive = sim.drive(building, sim.pinhole(320, 240), rate=10, seed=seed)
        driven = np.cumsum(separation(drive.map_from_bases[1:], drive.map_from_bases[:-1])[0])
        start = drive.map_from_bases[: np.searchsorted(driven, 3) : 4]
        survey = sim.Recording(building, start, drive.render.camera, rate=2)
        pipeline = Pipeline(build_map(survey, bench.work / "maps" / "start", settings(), overwrite=True), settings())
        samples = list(islice(drive, np.searchsorted(driven, 32)))
        estimates = [pipeline(each.frame, each.odom_from_camera, each.base_from_camera) for each in samples]
        metres, _ = pose_errors([each.map_from_camera for each in estimates], [s.map_from_camera for s in samples])
        off_map = np.diff(driven)[: len(samples)] @ [each.state is not State.TRACKING for each in estimates]
        posed = f"{np.isfinite(metres).sum()} of {len(samples)}"
        row(seed, posed, f"{off_map:.0f} m", f"{100 * np.nanmax(metres):.0f} cm")


def every(bench: Bench) -> None:
    """Whatever cases the folder holds, as they are, tracked with their odometry."""
    header("Case", "Usable %", "Wrong", "Mean ms")
    for case in sorted(each.name for each in bench.cases.iterdir()):
        result = bench.run(bench.map(case), bench.query(case, ""), "track", odometry=True)
        row(name(case, ""), result.score.usable, result.score.wrong, f"{1000 * result.seconds:.0f}")


def elsewhere(bench: Bench) -> None:
    header("Map", "Frames of other cases", "Poses published")
    for mapped in dict(QUERIES):
        queries = [bench.query(*query) for query in dict(QUERIES).items() if query[0] != mapped]
        results = [bench.run(bench.map(mapped), query, most=50).score for query in queries]
        row(name(mapped, ""), sum(result.frames for result in results), sum(result.published for result in results))


def covariance(bench: Bench) -> None:
    building = sim.Building(seed=7, rooms=2)
    map_ = build_map(sim.survey(building), bench.work / "maps" / "rendered", settings(), overwrite=True)
    header("Rendered drive", "Frames with a pose", "Inside the 95% region", "Median error")
    for label, mode, odometry, drive in (
        ("single, dark", "single", False, sim.drive(building, light="dark", rate=2)),
        ("single, night", "single", False, sim.drive(building, light="night", rate=2, seed=1)),
        ("single, lamps", "single", False, sim.drive(building, light="lamps", rate=2, seed=2)),
        ("track, dark", "track", False, sim.drive(building, rate=10, frames=400)),
        ("track, dark, odometry", "track", True, sim.drive(building, rate=10, frames=400)),
    ):
        pipeline, errors, surprises = Pipeline(map_, settings(localize={"mode": mode})), [], []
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
    sections = {
        section.__name__: section
        for section in (single, track, swapped, unmapped, elsewhere, covariance, ablation, every)
    }
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections)[:-1])
    arguments = parser.parse_args()
    for section in arguments.sections:
        sections[section](Bench(arguments.cases, arguments.work))
