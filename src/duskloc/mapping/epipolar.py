"""Matching two keyframes whose poses are known, at least roughly."""

import numpy as np

from duskloc.geometry import Pose, invert, skew
from duskloc.keypoints.matching import Matches, mutual, similar_pairs
from duskloc.keypoints.view import View

_SIMILAR, _UNMISTAKABLE = 0.68, 0.8
_NEAREST_SCENE = 0.3  # metres


def sure_matches(first: View, second: View) -> Matches:
    """Matches that owe nothing to the poses, and so can judge them."""
    return mutual(*similar_pairs(first.descriptors, second.descriptors, _UNMISTAKABLE))


def guided_matches(first: View, second: View, poses: np.ndarray, tolerance: float) -> Matches:
    """The best matches among those that the two `poses` allow."""
    rows, columns, similarities = similar_pairs(first.descriptors, second.descriptors, _SIMILAR)
    allowed = disagreement(first, second, rows, columns, poses) < tolerance
    return mutual(rows[allowed], columns[allowed], similarities[allowed])


def disagreement(first: View, second: View, rows: np.ndarray, columns: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Pixels from each keypoint of `second` to the nearest place where its match in `first` could appear."""
    second_from_first: Pose = invert(poses[1]) @ poses[0]
    far = _unit(first.rays @ second_from_first[:3, :3].T).take(rows, 0)  # where each would appear from infinitely far
    seen, baseline = _unit(second.rays).take(columns, 0), second_from_first[:3, 3]
    if (length := np.linalg.norm(baseline)) < 1e-6:
        return np.linalg.norm(seen - far, axis=1) * second.focal
    heading = baseline / length  # as a point comes nearer, it moves from `far` towards this
    cosines = far @ heading
    sines = np.sqrt(np.maximum(1 - cosines**2, 1e-24))
    across = _dot(seen, far @ skew(heading)) / sines
    travelled = (seen @ heading - _dot(seen, far) * cosines) / sines
    overshoot = travelled - np.clip(travelled, 0, length / _NEAREST_SCENE)
    return np.sqrt(across**2 + overshoot**2) * second.focal


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(_dot(vectors, vectors))[:, None]


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", first, second)
