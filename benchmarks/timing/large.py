"""Maps of thousands of keyframes. Every keyframe is another rendered view, and goes through `duskloc map build`."""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from duskloc import Map, sim
from duskloc.sequences import write_bag
from duskloc.types import Sample
from timing.bench import Bench
from timing.commands import bytes_in
from timing.frames import pipeline_on
from timing.measure import Usage, lap, poses_of, run_cli, table

KEYFRAMES_A_ROOM = 85  # a survey takes a few more than this of each room and its stretch of corridor
QUERIES = 300


def scale(bench: Bench) -> Iterator[str]:
    headings = "Keyframes", "Build: CPU ms a keyframe", "Build: peak MB", "MB on disk", "Opens in, s"
    more = "From cold: median ms", "Mean ms", "Fine %", "Wrong", "`localize`: peak MB"
    yield table("Building scale", headings + more, _scale_rows(bench))


def _scale_rows(bench: Bench) -> Iterator[tuple]:
    """The smaller map is the first tenth of the larger, and both get the same dark queries from within it."""
    building = sim.Building(rooms=10 * bench.keyframes // KEYFRAMES_A_ROOM + 2)
    survey, queries = sim.survey(building, sim.pinhole(320, 240)), _queries(building, bench.keyframes, QUERIES)
    for count in bench.keyframes, 10 * bench.keyframes:
        folder, built = _build(bench, survey, count, "default")
        began = time.perf_counter()
        pipeline = pipeline_on(map_ := Map.open(folder), "single")
        opening, cold = time.perf_counter() - began, lap(poses_of(pipeline), queries)
        write_bag(everywhere := bench.work / f"queries-{count}", _queries(building, count, QUERIES), compressed="jpg")
        used = run_cli("localize", folder, everywhere, "--out", bench.work / "poses.tum", "--mode", "single")
        making = 1000 * built.cpu_seconds / len(map_), built.peak_mb, bytes_in(folder) / 1e6
        yield len(map_), *making, opening, cold.median, cold.mean, cold.fine, cold.wrong, used.peak_mb


def paper(bench: Bench) -> Iterator[str]:
    building = sim.Building(rooms=bench.keyframes // KEYFRAMES_A_ROOM + 2)
    map_ = Map.open(_build(bench, sim.survey(building), bench.keyframes, "paper")[0])
    queries = _queries(building, bench.keyframes, 40)
    laps = [lap(poses_of(pipeline_on(map_, "single", threads)), queries, time.perf_counter) for threads in (2, 1)]
    rows = [(len(map_), cores, each.median, each.mean) for cores, each in zip((2, 1), laps, strict=True)]
    yield table("Preset `paper`, 640×480, by the wall clock", ("Keyframes", "Cores", "Median ms", "Mean ms"), rows)


def _queries(building: sim.Building, keyframes: int, count: int) -> list[Sample]:
    """Dark 640×480 frames, spread evenly over the route of that many keyframes."""
    route = sim.drive(building, frames=keyframes, rate=1, speed=0.25).map_from_bases
    return list(sim.Recording(building, route[np.linspace(0, 0.98 * keyframes, count).astype(int)], light="dark"))


def _build(bench: Bench, survey: sim.Recording, count: int, preset: str) -> tuple[Path, Usage]:
    bag, folder = (bench.work / f"{kind}-{preset}-{count}" for kind in ("survey", "map"))
    write_bag(bag, islice(survey, count), compressed="jpg")
    return folder, run_cli("map", "build", bag, folder, "--preset", preset)
