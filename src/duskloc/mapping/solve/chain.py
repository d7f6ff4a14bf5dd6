"""A first trajectory, made of steps that have no jump in them, and the keyframes to match along it."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from duskloc.geometry import Pose, invert, separation
from duskloc.mapping.solve.linear import chained, differences

_PAUSE = 5.0  # seconds, and times the usual interval: the camera may have been carried off meanwhile
_FARTHEST, _WIDEST = 3.0, np.radians(70)  # between keyframes that may show the same things
_RISE = 0.2  # metres in five steps
_SKIPS = (1, 3)


def rides(given: Pose) -> np.ndarray:
    """(K - 1,) a mask of the steps in which a robot that keeps to the floor goes straight up or down, as in a lift.

    Neither its wheels nor its camera notice those, and the next floor may look just like the last.
    """
    if np.isnan(given).any():
        return np.zeros(len(given) - 1, bool)
    moves, turns = np.hsplit(differences(given[1:], given[:-1]), 2)
    headings = moves / (np.linalg.norm(moves, axis=1, keepdims=True) + 0.01)
    # The axis that it turns about and does not move along; z, if the drive leaves that open.
    up = np.linalg.eigh(headings.T @ headings - 100 * turns.T @ turns - np.diag([0, 0, 0.1 * len(moves)]))[1][:, 0]
    is_steep, rise = np.abs(headings @ up) > 0.7, np.abs(5 * uniform_filter1d(moves @ up, 5))
    return is_steep & (rise > _RISE) & (np.median(np.abs(headings @ up)) < 0.05)


def leaps(given: Pose, odometry: Pose) -> np.ndarray:
    """(K - 1,) a mask of the given steps that are too far from odometry's to be the end of a drift."""
    return unrolled(given, odometry)[:, 0] > _FARTHEST


def is_steady(given: Pose, odometry: Pose) -> bool:
    """There are given poses, and odometry hints at no jump in them."""
    lengths = separation(given[1:], given[:-1])[0]
    return bool(np.isfinite(given).all() and not (unrolled(given, odometry)[:, 0] > 0.06 + 0.1 * lengths).any())


def unrolled(given: Pose, odometry: Pose) -> np.ndarray:
    """(K - 1, 2) metres and radians between each given step and odometry's; NaN without either."""
    return np.transpose(separation(given[1:], given[:-1] @ invert(odometry[:-1]) @ odometry[1:]))


def first_trajectory(given: Pose, odometry: Pose, times: np.ndarray, breaks: np.ndarray) -> Pose:
    """Odometry never jumps, unless it is restarted. Either kind of pose may be NaN, but not both for one step.

    Across the (K - 1,) `breaks`, only the given poses count.
    """
    by_given, by_odometry = (invert(poses[:-1]) @ poses[1:] for poses in (given, odometry))
    lengths, rolled = (np.linalg.norm(steps[:, :3, 3], axis=1) for steps in (by_given, by_odometry))
    is_pause = pauses(times)
    is_restart = (rolled > lengths + 0.5) | (is_pause & (separation(by_given, by_odometry)[0] > 1))
    is_rolled = np.isfinite(rolled) & ~is_restart & ~breaks
    steps = np.where(is_rolled[:, None, None], by_odometry, by_given)
    # With no odometry, the images can only undo a long jump if they start near the answer.
    usual = median_filter(np.nan_to_num(lengths), 7, mode="mirror")
    is_leap = ~is_rolled & ~breaks & ~is_pause & (lengths > 4 * usual + 0.3) & (lengths < _FARTHEST)
    steps[is_leap, :3, 3] = 0
    start = given[0] if np.isfinite(given[0]).all() else odometry[0]
    return chained(start, steps)


def neighbours(owners: np.ndarray) -> np.ndarray:
    """(P, 2) keyframes of one camera that follow each other closely, in the order of the first."""
    chains = [np.flatnonzero(owners == owner) for owner in range(owners.max() + 1)]
    return np.unique(np.vstack([np.c_[chain[:-skip], chain[skip:]] for chain in chains for skip in _SKIPS]), axis=0)


def may_overlap(pairs: np.ndarray, poses: Pose, times: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """Those of the pairs whose matches would not be of two places that merely look alike."""
    first, second = poses[pairs[:, 0]], poses[pairs[:, 1]]
    metres, parts = separation(first, second)[0], np.append(0, pauses(times).cumsum())
    is_near = metres < np.where(parts[pairs[:, 0]] == parts[pairs[:, 1]], _FARTHEST, 1)
    is_near &= np.diff(np.append(0, breaks.cumsum())[pairs])[:, 0] == 0
    return pairs[is_near & ((first[:, :3, 2] * second[:, :3, 2]).sum(1) > np.cos(_WIDEST))]


def pauses(times: np.ndarray) -> np.ndarray:
    """(K - 1,) a mask of the steps during which the recording stood still."""
    intervals = np.diff(times)
    return intervals > _PAUSE * max(1, np.median(intervals))
