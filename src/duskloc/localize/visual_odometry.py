"""Motion from temporary landmarks: keypoints that are followed through a camera's last key views, and triangulated.

They are never put in the filter. As in an MSCKF they are eliminated, which leaves a measurement of the views' poses.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from duskloc.geometry import Pose
from duskloc.keypoints.matching import mutual, similar_pairs
from duskloc.keypoints.view import View

_KEYPOINTS, _SIMILAR = 400, 0.7
_NEAREST = 0.25  # metres
# A camera that only turns cannot tell depth: the inverse depth that is usual indoors, and the information of that.
_USUAL, _DAMPING = np.array([[0], [0], [0.35]]), np.diag([1e-6, 1e-6, 0.3**-2])
_DRIFT = np.diag(np.repeat([0.01, np.radians(0.25)], 3) ** 2)  # from a key view on, however many keypoints agree
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
_AGREEING = 2.0  # pixels
_CORRELATED = 3.0  # times the variance that the residuals show: keypoints wander, and no lens is as calibrated


@lru_cache(32)
def _predecessors(later: View, earlier: View) -> np.ndarray:
    """For each of the later view's strongest keypoints, its row in the earlier, or -1. The last entry is -1."""
    pairs = similar_pairs(later.descriptors[:_KEYPOINTS], earlier.descriptors[:_KEYPOINTS], _SIMILAR)
    rows, columns, _ = mutual(*pairs)
    predecessors = np.full(_KEYPOINTS + 1, -1)
    predecessors[rows] = columns
    return predecessors


def is_unmoved(later: View, earlier: View) -> bool:
    """Most keypoints are where they were, as far as their noise tells."""
    predecessors = _predecessors(later, earlier)
    rows = np.flatnonzero(predecessors >= 0)
    moves = later.points[rows] - earlier.points[predecessors[rows]]
    return len(rows) >= 20 and bool(np.median(np.hypot(*moves.T)) < 1.5)


class Tracks:
    """T keypoints of a view, each seen in the first of the `key_views` and perhaps in those before it.

    T is every array's last axis, along which NumPy is fastest.
    """

    def __init__(self, view: View, key_views: Sequence[View]) -> None:
        """The newest key view comes first. A landmark is its pixel there, and its inverse depth."""
        predecessors = _predecessors(view, key_views[0])
        now = np.flatnonzero(predecessors >= 0)
        rows = [predecessors[now]]
        for later, earlier in pairwise(key_views):
            rows.append(_predecessors(later, earlier)[rows[-1]])
        rays = np.array([each.rays[row, :2].T for each, row in zip([*key_views, view], [*rows, now], strict=True)])
        self._rays, self._seen, self._focal = rays, np.array([*rows, now]) >= 0, view.focal  # (V, 2, T), (V, T)
        self._landmarks = np.vstack([rays[0], np.zeros(len(now))]) + _USUAL  # (3, T)
        # A stack was aligned by the motion that is to be measured, and repeats it.
        self._drift = _DRIFT * view.features.exposures**2
        self.agreeing = 0  # as of the last linearization

    def __len__(self) -> int:
        return self._landmarks.shape[1]

    def normal_equations(self, poses: Pose, scale: float) -> tuple[np.ndarray, np.ndarray]:
        """What the newest view adds to the others, about the (V, 4, 4) poses after the first, relative to that one."""
        for _ in range(2):
            residuals, by_landmark, _, _ = self._linearize(poses)
            gradient = np.einsum("vait,vat->it", by_landmark, residuals) + _DAMPING @ (self._landmarks - _USUAL)
            self._landmarks -= np.einsum("ijt,jt->it", _covariances(by_landmark), gradient)
            self._landmarks[2] = self._landmarks[2].clip(-0.05, 1 / _NEAREST)
        residuals, by_landmark, by_direction, directions = self._linearize(poses)
        by_pose = np.concatenate([-by_direction * self._landmarks[2], _cross(by_direction, directions[:, None])], 2)
        squares = (residuals**2).sum((0, 1))
        freedom = 2 * self._seen.sum(0) - 3
        errors = squares / freedom
        weights = 1 / (1 + errors / scale**2) ** 2
        self.agreeing = int((errors < _AGREEING**2).sum())
        noise = _CORRELATED * (weights @ squares + 10) / (weights @ freedom + 10)
        roots = np.sqrt(weights / noise)
        terms = residuals * roots, by_landmark * roots, by_pose * roots
        information, gradient = _eliminate(*terms)
        known, known_gradient = _eliminate(*(term[:-1] for term in terms))
        information[:-6, :-6] -= known
        gradient[:-6] -= known_gradient
        gain = np.linalg.solve(np.linalg.inv(self._drift) + information[-6:, -6:], information[-6:]).T
        return (information - gain @ information[-6:])[6:, 6:], (gradient - gain @ gradient[-6:])[6:]

    def _linearize(self, poses: Pose) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """(V, 2, T) residuals in pixels; (V, 2, 3, T) derivatives by landmarks and by their (V, 3, T) directions."""
        axes, baselines = poses[:, :3, :3].transpose(0, 2, 1), poses[0, :3, 3] - poses[:, :3, 3]
        directions = axes[0, :2].T @ self._landmarks[:2] + axes[0, 2:].T + baselines[..., None] * self._landmarks[2]
        local = axes @ directions
        depths = np.maximum(local[:, 2:], 0.1)
        on_plane, pixels = local[:, :2] / depths, self._focal * self._seen[:, None]
        by_direction = (axes[:, :2, :, None] - on_plane[:, :, None] * axes[:, 2:, :, None]) * (pixels / depths)[:, None]
        moves = np.concatenate([np.tile(axes[0, :2], (len(poses), 1, 1)), baselines[:, None]], 1)
        return (on_plane - self._rays) * pixels, moves[:, None] @ by_direction, by_direction, directions


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of (..., 3, T) vectors. On so few, `np.cross` takes several times as long."""
    return first[..., _NEXT, :] * second[..., _LAST, :] - first[..., _LAST, :] * second[..., _NEXT, :]


def _covariances(by_landmark: np.ndarray) -> np.ndarray:
    """(3, 3, T) of the landmarks, inverted by the adjugate: LAPACK would take them one at a time."""
    information = np.einsum("vait,vajt->ijt", by_landmark, by_landmark) + _DAMPING[..., None]
    adjugate = _cross(information[_NEXT], information[_LAST])
    return adjugate / (adjugate[0] * information[0]).sum(0)


def _eliminate(residuals: np.ndarray, by_landmark: np.ndarray, by_pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (6 V, 6 V) information and (6 V,) gradient that remain for the poses: the Schur complement."""
    size = 6 * len(residuals)
    shared = np.einsum("vapt,vait->vpit", by_pose, by_landmark).reshape(size, 3, -1)
    gains = np.einsum("pit,ijt->pjt", shared, _covariances(by_landmark)).reshape(size, -1)
    information = -gains @ shared.reshape(size, -1).T
    for view, own in enumerate((by_pose @ by_pose.swapaxes(2, 3)).sum(1)):
        information[6 * view : 6 * view + 6, 6 * view : 6 * view + 6] += own
    pull = np.einsum("vait,vat->it", by_landmark, residuals)
    return information, np.einsum("vapt,vat->vp", by_pose, residuals).ravel() - gains @ pull.ravel()
