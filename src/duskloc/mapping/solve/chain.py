"""A first trajectory, made of steps that have no jump in them, and the keyframes to match along it."""

import numpy as np
from scipy.ndimage import median_filter

from duskloc.geometry import Pose, invert, separation
from duskloc.mapping.solve.linear import chained

_PAUSE = 5.0  # seconds, and times the usual interval: the camera may have been carried off meanwhile
_FARTHEST, _WIDEST = 3.0, np.radians(70)  # between keyframes that may show the same things
_SKIPS = (1, 3)


def first_trajectory(given: Pose, odometry: Pose, times: np.ndarray) -> Pose:
    """Odometry never jumps, unless it is restarted. Either kind of pose may be NaN, but not both for one step."""
    by_given, by_odometry = (invert(poses[:-1]) @ poses[1:] for poses in (given, odometry))
    lengths, rolled = (np.linalg.norm(steps[:, :3, 3], axis=1) for steps in (by_given, by_odometry))
    is_pause = pauses(times)
    is_restart = (rolled > lengths + 0.5) | (is_pause & (separation(by_given, by_odometry)[0] > 1))
    is_rolled = np.isfinite(rolled) & ~is_restart
    steps = np.where(is_rolled[:, None, None], by_odometry, by_given)
    # With no odometry, the images can only undo a long jump if they start near the answer.
    usual = median_filter(np.nan_to_num(lengths), 7, mode="mirror")
    is_leap = ~is_rolled & ~is_pause & (lengths > 4 * usual + 0.3) & (lengths < _FARTHEST)
    steps[is_leap, :3, 3] = 0
    start = given[0] if np.isfinite(given[0]).all() else odometry[0]
    return chained(start, steps)


def neighbours(owners: np.ndarray) -> np.ndarray:
    """(P, 2) keyframes of one camera that follow each other closely, in the order of the first."""
    chains = [np.flatnonzero(owners == owner) for owner in range(owners.max() + 1)]
    return np.unique(np.vstack([np.c_[chain[:-skip], chain[skip:]] for chain in chains for skip in _SKIPS]), axis=0)


def may_overlap(pairs: np.ndarray, poses: Pose, times: np.ndarray) -> np.ndarray:
    """Those of the pairs whose matches would not be of two places that merely look alike."""
    first, second = poses[pairs[:, 0]], poses[pairs[:, 1]]
    metres, parts = separation(first, second)[0], np.append(0, pauses(times).cumsum())
    is_near = metres < np.where(parts[pairs[:, 0]] == parts[pairs[:, 1]], _FARTHEST, 1)
    return pairs[is_near & ((first[:, :3, 2] * second[:, :3, 2]).sum(1) > np.cos(_WIDEST))]


def pauses(times: np.ndarray) -> np.ndarray:
    """(K - 1,) a mask of the steps during which the recording stood still."""
    intervals = np.diff(times)
    return intervals > _PAUSE * max(1, np.median(intervals))
