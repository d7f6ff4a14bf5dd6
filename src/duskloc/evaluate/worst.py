"""A run's worst frames, each beside the map's views."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from duskloc.errors import DusklocError
from duskloc.evaluate.run import Result, Run
from duskloc.evaluate.summary import gaps
from duskloc.files.images import to_uint8
from duskloc.geometry import separation
from duskloc.score import WRONG
from duskloc.sequences import Sequence

_WORST_POSES, _LONGEST_GAPS = 4, 3
_THUMBNAIL_SIDE = 320
_METRES_A_RADIAN = 2  # how a turn weighs against a step when the nearest view is chosen


@dataclass(frozen=True)
class WorstFrame:
    number: int
    seconds: float
    verdict: str
    pictures: list[tuple[str, bytes]]  # captions and JPEGs


def worst_frames(runs: list[Run], sequence: Sequence) -> list[list[WorstFrame]]:
    """For each run. Reads the recording once more, and decodes only these frames."""
    chosen = [_choose(run) for run in runs]
    wanted, pictures = {number for numbers in chosen for number in numbers}, {}
    for number, shot in zip(range(max(wanted) + 1), sequence.shots(), strict=False):
        if number in wanted:
            pictures[number] = _frame_pictures(shot.image)
    return [
        [WorstFrame(n, run.times[n], _verdict(run, n), pictures[n] + _map_pictures(run, n)) for n in numbers]
        for run, numbers in zip(runs, chosen, strict=True)
    ]


def _choose(run: Run) -> list[int]:
    """The largest errors, or with no truth the least certain poses, and then the middles of the longest gaps."""
    metres, degrees = run.errors
    badness = np.maximum(metres / WRONG[0], degrees / WRONG[1])
    if not run.judged:
        badness = np.array([each.sigma for each in run.results], float)
    chosen: list[int] = []
    for _ in range(_WORST_POSES):
        if np.isfinite(badness).any():
            chosen.append(worst := int(np.nanargmax(badness)))
            spacing = len(badness) // 50  # its neighbours would show the same thing
            badness[max(worst - spacing, 0) : worst + spacing + 1] = np.nan
    return chosen + [gap[len(gap) // 2] for gap in gaps(run)[:_LONGEST_GAPS]] or [0]


def _verdict(run: Run, number: int) -> str:
    result, (metres, degrees) = run.results[number], (errors[number] for errors in run.errors)
    facts = [result.state if result.pose is not None else f"no pose ({result.state})"]
    if np.isfinite(metres):
        facts.append(f"off by {100 * metres:.1f} cm and {degrees:.1f}°")
    if result.sigma is not None:
        facts.append(f"claimed σ {100 * result.sigma:.1f} cm")
    if result.inliers:
        facts.append(f"{result.inliers} inliers")
    return "; ".join(filter(None, [*facts, result.reason]))


def _frame_pictures(decode: Callable[[], np.ndarray]) -> list[tuple[str, bytes]]:
    try:
        image = _reduce(to_uint8(decode()))
    except DusklocError:
        return []
    brightened = 255 * np.clip(image / max(np.percentile(image, 99), 1), 0, 1) ** 0.7
    return [("The frame", _jpeg(image)), ("Brightened for display", _jpeg(brightened.astype(np.uint8)))]


def _map_pictures(run: Run, number: int) -> list[tuple[str, bytes]]:
    result = run.results[number]
    views = {}
    if result.keyframe is not None:
        views[result.keyframe] = "the one matched"
    if result.truth is not None:
        metres, radians = separation(run.map.map_from_cameras, result.truth)
        views.setdefault(int(np.argmin(metres + _METRES_A_RADIAN * radians)), "nearest to the truth")
    if not views and (last := _last_keyframe(run.results[:number])) is not None:
        views[last] = "the last one matched"
    try:
        return [(f"Keyframe {k}, {role}", _jpeg(_reduce(run.map.image(k)))) for k, role in views.items()]
    except DusklocError:  # a damaged keyframe is no reason to lose the report
        return []


def _last_keyframe(results: list[Result]) -> int | None:
    return next((each.keyframe for each in reversed(results) if each.keyframe is not None), None)


def _reduce(image: np.ndarray) -> np.ndarray:
    scale = min(_THUMBNAIL_SIDE / max(image.shape[:2]), 1)
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _jpeg(image: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
