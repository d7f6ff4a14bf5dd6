"""Clocks, and tables to put their readings in."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from duskloc import Pipeline
from duskloc.score import score
from duskloc.types import Sample

# The CLI, which then tells its own peak memory: the figure that a parent is told starts from the parent's own.
_CLI = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
runpy.run_module("duskloc", run_name="__main__")
"""


@dataclass(frozen=True)
class Usage:
    seconds: float  # by the wall clock
    cpu_seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Lap:
    """One pass over some frames. Times are milliseconds a frame."""

    median: float
    mean: float
    fine: float  # percent within 10 cm and 5°
    wrong: int


def run_cli(*arguments: object) -> Usage:
    before, began = os.times(), time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _CLI, *map(str, arguments)], capture_output=True, text=True)
    seconds, after = time.perf_counter() - began, os.times()
    peak = re.search(r"VmHWM:\s*(\d+) kB", done.stderr)
    if done.returncode or not peak:
        sys.exit(f"duskloc {' '.join(map(str, arguments))} failed:\n{done.stderr.partition('Name:')[0]}")
    return Usage(seconds, sum(after[2:4]) - sum(before[2:4]), int(peak[1]) * 1024 / 1e6)


def timed(
    function: Callable[[Any], Any], inputs: Iterable[Any], clock: Callable[[], float] = time.process_time
) -> tuple[list[Any], np.ndarray]:
    """Each input's output and milliseconds, of CPU time unless another clock is given."""
    outputs, seconds = [], []
    for each in inputs:
        began = clock()
        outputs.append(function(each))
        seconds.append(clock() - began)
    return outputs, 1000 * np.array(seconds)


def lap(
    localize: Callable[[Sample], Any], samples: Sequence[Sample], clock: Callable[[], float] = time.process_time
) -> Lap:
    """`localize` gives a pose or None. The first frame warms it up, and its time is left out."""
    poses, milliseconds = timed(localize, samples, clock)
    result = score(poses, [sample.map_from_camera for sample in samples])
    return Lap(float(np.median(milliseconds[1:])), float(milliseconds[1:].mean()), result.fine, result.wrong)


def poses_of(pipeline: Pipeline) -> Callable[[Sample], Any]:
    return lambda sample: pipeline(sample.frame, sample.odom_from_camera, sample.base_from_camera).map_from_camera


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 99.95 else 1 if value >= 2 else 2}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
