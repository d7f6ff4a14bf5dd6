"""Steps in the given poses that the camera did not take, as SLAM makes when it closes a loop."""

from dataclasses import dataclass

import numpy as np

from duskloc.geometry import Pose, invert
from duskloc.mapping.solve.chain import unrolled
from duskloc.mapping.solve.linear import advanced, differences, sizes

_SMALLEST = np.array([0.06, np.radians(1.5)])  # so that one of 10 cm is found through the noise
_STANDS_OUT = 4.0  # times the median error of a step
_WINDOW = 3  # keyframes on either side
_WANDER = 0.5  # how far drift may stray from a straight line, as a share of the jump


@dataclass(frozen=True, eq=False)
class Jump:
    after: int  # the first keyframe after it
    step: np.ndarray  # (6,) from that keyframe's pose as it would have been given, to the one that was


def find_jumps(given: Pose, solved: Pose, deviations: np.ndarray, odometry: Pose) -> list[Jump]:
    """`solved` is right over short stretches: its steps are good to (K - 1, 2) `deviations`. `odometry` may be NaN."""
    if len(given) < 2 * _WINDOW:
        return []
    given_from_solved = given @ invert(solved)
    errors = sizes(differences(given[1:], given_from_solved[:-1] @ solved[1:]))
    limits = np.maximum(_SMALLEST, _STANDS_OUT * np.maximum(np.median(errors, 0), deviations))
    # Images alone can mistake a turn, and are outvoted where odometry took the same step as the given poses.
    apart = unrolled(given, odometry)
    limits[np.isnan(apart[:, 1]), 1] = np.inf
    # With no odometry, the given poses must show the jump themselves: stairs and shelves lead the images astray.
    apart[:, 0] = np.where(np.isnan(apart[:, 0]), _kinks(given), apart[:, 0])
    limits[apart < errors / 2] = np.inf
    peaks, jumps = (errors / limits).max(1), list[Jump]()
    for after in reversed(1 + np.flatnonzero(peaks[:-1] > 0.6)):
        first = max(after - _WINDOW, 0)
        says = differences(given_from_solved[first : after + _WINDOW] @ solved[after], given[after][None])
        step = np.median(says[after - first :], 0) - np.median(says[: after - first], 0)
        is_peak = first + peaks[first : after + _WINDOW - 1].argmax() == after - 1
        if is_peak and (sizes(step) > limits[after - 1]).any() and not (jumps and _is_drift(step, jumps[0].step)):
            jumps.insert(0, Jump(int(after), step))
    return jumps


def _kinks(poses: Pose) -> np.ndarray:
    """(K - 1,) metres by which each step differs from the mean of the one before it and the one after."""
    steps = np.pad(np.diff(poses[:, :3, 3], axis=0), ((1, 1), (0, 0)), "reflect")
    return np.linalg.norm(steps[1:-1] - (steps[:-2] + steps[2:]) / 2, axis=1)


def _is_drift(step: np.ndarray, next_jump: np.ndarray) -> bool:
    """A small part of what the next jump undoes."""
    return bool(step[:3] @ next_jump[:3] < 0 and sizes(step)[0] < sizes(next_jump)[0] / 3)


def _undo(one: Jump, other: Jump) -> bool:
    return bool(sizes(one.step + other.step)[0] < sizes(one.step)[0] / 4)


def spread(given: Pose, jumps: list[Jump]) -> tuple[Pose, np.ndarray]:
    """SLAM is right just after a closure, and drifted until the next. Returns the poses without that drift, and the
    (K, 2) metres and radians by which they may still be off."""
    mended, slack, first = given.copy(), np.zeros((len(given), 2)), 0
    for jump in jumps:
        shares = np.linspace(0, 1, jump.after - first + 1)[:-1, None]
        if any(_undo(jump, other) for other in jumps if other.after == first):
            shares[:] = 1  # the poses leapt off and came back: all between are off by as much
        elif any(_undo(jump, other) for other in jumps[jumps.index(jump) + 1 :][:1]):
            shares[:] = 0
        pivot = given[jump.after, :3, 3] - jump.step[:3]
        about_pivot = given[first : jump.after].copy()
        about_pivot[:, :3, 3] -= pivot
        mended[first : jump.after] = advanced(np.eye(4), shares * jump.step) @ about_pivot
        mended[first : jump.after, :3, 3] += pivot
        metres, radians = sizes(jump.step)
        slack[first : jump.after] = 4 * _WANDER * shares * (1 - shares) * (metres + 3 * radians, radians + metres / 10)
        first = jump.after
    return mended, slack
