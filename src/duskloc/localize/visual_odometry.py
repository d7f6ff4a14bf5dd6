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
_USUAL, _DAMPING = np.array([0, 0, 0.35]), np.diag([1e-6, 1e-6, 0.3**-2])
_DRIFT = np.diag(np.repeat([0.01, np.radians(0.25)], 3) ** 2)  # from a key view on, however many keypoints agree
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
    """T keypoints of a view, each seen in the first of the `key_views` and perhaps in those before it."""

    def __init__(self, view: View, key_views: Sequence[View]) -> None:
        """The newest key view comes first. A landmark is its pixel there, and its inverse depth."""
        predecessors = _predecessors(view, key_views[0])
        now = np.flatnonzero(predecessors >= 0)
        rows = [predecessors[now]]
        for later, earlier in pairwise(key_views):
            rows.append(_predecessors(later, earlier)[rows[-1]])
        rays = np.array([each.rays[row, :2] for each, row in zip([*key_views, view], [*rows, now], strict=True)])
        self._rays, self._seen, self._focal = rays, np.array([*rows, now]) >= 0, view.focal  # (V, T, 2), (V, T)
        self._landmarks = np.column_stack([rays[0], np.zeros(len(now))]) + _USUAL
        # A stack was aligned by the motion that is to be measured, and repeats it.
        self._drift = _DRIFT * view.features.exposures**2
        self.agreeing = 0  # as of the last linearization

    def __len__(self) -> int:
        return len(self._landmarks)

    def normal_equations(self, poses: Pose, scale: float) -> tuple[np.ndarray, np.ndarray]:
        """What the newest view adds to the others, about the (V, 4, 4) poses after the first, relative to that one."""
        for _ in range(2):
            residuals, by_landmark, _ = self._linearize(poses)
            pull = ((self._landmarks - _USUAL) @ _DAMPING)[..., None]
            self._landmarks -= _solve(by_landmark, _by_track(residuals), pull)[..., 0]
            self._landmarks[:, 2] = self._landmarks[:, 2].clip(-0.05, 1 / _NEAREST)
        residuals, by_landmark, by_pose = self._linearize(poses)
        squares = (residuals**2).sum((0, 2, 3))
        freedom = 2 * self._seen.sum(0) - 3
        errors = squares / freedom
        weights = 1 / (1 + errors / scale**2) ** 2
        self.agreeing = int((errors < _AGREEING**2).sum())
        noise = _CORRELATED * (weights @ squares + 10) / (weights @ freedom + 10)
        roots = np.sqrt(weights / noise)[:, None, None]
        terms = residuals * roots, by_landmark * roots, by_pose * roots
        information, gradient = _eliminate(*terms)
        known, known_gradient = _eliminate(*(term[:-1] for term in terms))
        information[:-6, :-6] -= known
        gradient[:-6] -= known_gradient
        gain = np.linalg.solve(np.linalg.inv(self._drift) + information[-6:, -6:], information[-6:]).T
        return (information - gain @ information[-6:])[6:, 6:], (gradient - gain @ gradient[-6:])[6:]

    def _linearize(self, poses: Pose) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(V, T, 2, 1) residuals in pixels, and their derivatives by the landmarks (3) and by the poses (6)."""
        rotations, baselines = poses[:, :3, :3], poses[0, :3, 3] - poses[:, :3, 3]
        nearness = self._landmarks[:, 2:]
        directions = self._landmarks[:, :2] @ rotations[0, :, :2].T + rotations[0, :, 2] + nearness * baselines[:, None]
        local = directions @ rotations
        depths = np.maximum(local[..., 2:], 0.1)
        on_plane, pixels = local[..., :2] / depths, self._focal * self._seen[..., None]
        axes = rotations.transpose(0, 2, 1)[:, None]
        by_direction = (axes[:, :, :2] - on_plane[..., None] * axes[:, :, 2:]) * (pixels / depths)[..., None]
        moves = np.concatenate([np.broadcast_to(rotations[0, :, :2], (len(poses), 3, 2)), baselines[..., None]], 2)
        by_landmark = (by_direction.reshape(len(poses), -1, 3) @ moves).reshape(by_direction.shape)
        by_pose = np.concatenate(
            [-by_direction * nearness[..., None], np.cross(by_direction, directions[:, :, None])], 3
        )
        return ((on_plane - self._rays) * pixels)[..., None], by_landmark, by_pose


def _by_track(terms: np.ndarray) -> np.ndarray:
    """From (V, T, 2, N) to (T, 2 V, N)."""
    return terms.transpose(1, 0, 2, 3).reshape(terms.shape[1], -1, terms.shape[3])


def _solve(by_landmark: np.ndarray, columns: np.ndarray, pull: np.ndarray | float = 0) -> np.ndarray:
    """(T, 3, N) least-squares changes of the landmarks that explain (T, 2 V, N) residuals."""
    jacobians = _by_track(by_landmark)
    transposed = jacobians.transpose(0, 2, 1)
    return np.linalg.solve(transposed @ jacobians + _DAMPING, transposed @ columns + pull)


def _eliminate(residuals: np.ndarray, by_landmark: np.ndarray, by_pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (6 V, 6 V) information and (6 V,) gradient that remain for the poses: the Schur complement."""
    views, tracks = residuals.shape[:2]
    columns = np.zeros((tracks, views, 2, 6 * views + 1))
    for view in range(views):
        columns[:, view, :, 6 * view : 6 * view + 6] = by_pose[view]
    columns[..., -1:] = residuals.transpose(1, 0, 2, 3)
    columns = columns.reshape(tracks, 2 * views, -1)
    unexplained = columns - _by_track(by_landmark) @ _solve(by_landmark, columns)
    normal = columns.reshape(-1, 6 * views + 1).T @ unexplained.reshape(-1, 6 * views + 1)
    return normal[:-1, :-1], normal[:-1, -1]
