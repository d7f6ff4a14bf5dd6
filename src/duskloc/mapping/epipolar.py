"""Matching two keyframes whose poses are known, at least roughly."""

import numpy as np

from duskloc.geometry import Pose, invert, skew
from duskloc.matching import Matches, mutual, similar_pairs
from duskloc.view import View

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
    baseline = second_from_first[:3, 3]
    far = _unit(first.rays @ second_from_first[:3, :3].T)  # where each point would appear from infinitely far
    normals = _unit(far @ skew(baseline))
    along = np.cross(normals, far)  # the way it moves as it comes nearer
    seen = _unit(second.rays)[columns]
    across, travelled = np.einsum("ni,ni->n", seen, normals[rows]), np.einsum("ni,ni->n", seen, along[rows])
    if np.linalg.norm(baseline) < 1e-6:
        return np.linalg.norm(seen - far[rows], axis=1) * second.focal
    overshoot = travelled - np.clip(travelled, 0, np.linalg.norm(baseline) / _NEAREST_SCENE)
    return np.hypot(across, overshoot) * second.focal


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
