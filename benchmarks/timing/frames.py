"""The time of one frame, through Python."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from duskloc import DusklocError, Map, Pipeline, load_config, open_sequence
from duskloc.enhance import Enhancer, make_enhancer
from duskloc.features import Extractor
from timing.bench import COLD_FRAMES, SIZES, TRACKED_FRAMES, Bench
from timing.measure import lap, poses_of, table, timed

ENHANCERS = ("gain", "nealmf", "transformer")
EXTRACTORS = ("dusknet", "sift", "orb", "dinov2", "vlmsf")


def pipeline_on(map_: Map, mode: str, threads: int = 1) -> Pipeline:
    changes = {"localize": {"mode": mode}, "runtime": {"threads": threads}}
    return Pipeline(map_, load_config("default", map_.config.model_dump(), changes))


def frame(bench: Bench) -> Iterator[str]:
    headings = "Map", "Input", "Mode", "Median ms", "Mean ms", "Fine %", "Wrong", "Against the reference"
    yield table("One frame, CPU time on one core", headings, _frame_rows(bench))


def _frame_rows(bench: Bench) -> Iterator[tuple]:
    for size in SIZES:
        yield from _compare(bench, ["small", "large"], size, list(bench.scattered(size)), list(bench.stream(size)))
    if bench.recording:
        query = open_sequence(bench.recording[1], truth=True, depth=False)
        scattered = list(islice(query, 0, None, max(1, len(query) // COLD_FRAMES)))
        size = "{1}×{0}".format(*scattered[0].frame.image.shape)
        yield from _compare(bench, ["recorded"], size, scattered, list(islice(query, TRACKED_FRAMES)))


def _compare(bench: Bench, scenes: list[str], size: str, scattered: list, stream: list) -> Iterator[tuple]:
    for scene in scenes:
        map_, theirs = bench.built(scene).map, None
        if bench.reference and (scene == "recorded" or (scene, size) == ("small", "640×480")):
            theirs = lap(bench.reference_on(scene)[0], scattered)
            yield scene, size, "reference", theirs.median, theirs.mean, round(theirs.fine), theirs.wrong, ""
        for name, mode, samples in ("from cold", "single", scattered), ("tracking", "track", stream):
            ours = lap(poses_of(pipeline_on(map_, mode)), samples)
            share = f"1/{theirs.mean / ours.mean:.1f}" if theirs else ""
            yield scene, size, name, ours.median, ours.mean, round(ours.fine), ours.wrong, share


def stages(bench: Bench) -> Iterator[str]:
    yield table("Each method of each stage, median CPU ms on one core", ("Setting", *SIZES), _stage_rows(bench))


def _stage_rows(bench: Bench) -> Iterator[tuple]:
    frames = [[sample.frame for sample in islice(bench.scattered(size), 6)] for size in SIZES]
    for section, make, methods, remark in (
        ("enhance", Enhancer, ENHANCERS, ""),
        ("enhance", make_enhancer, ENHANCERS[1:], ", at full size"),
        ("features", Extractor, EXTRACTORS, ""),
    ):
        for method in methods:
            name = f"`{section}.method: {method}`{remark}"
            try:
                stage = make(load_config("default", {"enhance": {"stack": 1}}, {section: {"method": method}}))
            except DusklocError as error:
                yield name, f"not run: {error}", "", ""
                continue
            yield name, *(float(np.median(timed(stage, each)[1][1:])) for each in frames)
