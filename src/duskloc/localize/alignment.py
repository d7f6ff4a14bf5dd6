"""Given a rough pose, match the landmarks that should be in view where they should appear, and refine the pose.

Rows are gathered with `take`, which is several times faster than indexing by an array.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from duskloc.geometry import Pose, roll_of, stance_of
from duskloc.localize.pnp import Correspondences, project, ransac, refine
from duskloc.maps import Map
from duskloc.matching import Matches, mutual, unit_descriptors
from duskloc.view import View

INLIER = 2.5  # pixels of a `View`
_SIMILAR = 0.5
_KEYFRAMES = 24
_WIDEST_ANGLE, _GREATEST_ZOOM = np.radians(50), 2.5  # beyond these a landmark no longer looks like its descriptor
_NEEDS_CONSENSUS = 12.0  # pixels; within a wider radius, too many matches are false for a robust loss alone


@dataclass(frozen=True, eq=False)
class Expected:
    """The landmarks that a pose should see."""

    landmarks: np.ndarray  # (E,)
    points: np.ndarray  # (E, 2) where they should appear
    familiarity: np.ndarray  # (E,) 1 when seen as it was mapped, down to 0 when from too far another way


@dataclass(frozen=True, eq=False)
class Alignment:
    view: View
    map_from_camera: Pose
    keyframe: int  # the nearest
    expected: Expected
    keypoints: np.ndarray  # (M,) inliers, as rows of the view
    landmarks: np.ndarray  # (M,)
    similarities: np.ndarray  # (M,)
    errors: np.ndarray  # (M,) pixels
    jacobians: np.ndarray  # (6, 2, M) as from `refine`


class Aligner:
    def __init__(self, map_: Map) -> None:
        assert map_.landmarks is not None
        self.landmarks = map_.landmarks
        self._stances = cKDTree(stance_of(map_.map_from_cameras))

    def __call__(self, view: View, guess: Pose, radius: float, budget: int, exclude: int | None = None) -> Alignment:
        """Looks for at most `budget` landmarks, each within `radius` pixels of where the `guess` puts it."""
        keyframes = self.keyframes_near(guess)
        expected = self._expect(view, guess, keyframes[keyframes != exclude], budget)
        rows, columns, similarities = self._candidates(view, guess, expected, radius)
        landmarks = expected.landmarks

        best_rows, best_columns, _ = mutual(rows, columns, similarities)
        matches = self.correspondences(view, best_rows, landmarks[best_columns])
        agreed = ransac(matches, 2 * INLIER, 200) if radius > _NEEDS_CONSENSUS else None
        pose = refine(guess if agreed is None else agreed, matches, (min(radius / 2, 4), 2.0))[0]

        close = self.correspondences(view, rows, landmarks[columns]).errors(pose) < 1.6 * INLIER
        rows, columns, similarities = mutual(rows[close], columns[close], similarities[close])
        matches = self.correspondences(view, rows, landmarks[columns])
        pose, jacobians = refine(pose, matches, (1.3, 1.0))
        errors = matches.errors(pose)
        inliers = (
            values.compress(errors < INLIER, -1)
            for values in (rows, landmarks[columns], similarities, errors, jacobians)
        )
        return Alignment(view, pose, int(keyframes[0]), expected, *inliers)

    def keyframes_near(self, pose: Pose) -> np.ndarray:
        return np.atleast_1d(self._stances.query(stance_of(pose), min(_KEYFRAMES, self._stances.n))[1])

    def correspondences(self, view: View, keypoints: np.ndarray, landmarks: np.ndarray) -> Correspondences:
        positions, spreads = self.landmarks.positions.take(landmarks, 0), self.landmarks.spreads.take(landmarks, 0)
        return Correspondences(view.points.take(keypoints, 0), positions, spreads, view.focal)

    def _expect(self, view: View, pose: Pose, keyframes: np.ndarray, budget: int) -> Expected:
        """Of the landmarks in view, those most likely to be recognized."""
        landmarks, sightings = np.unique(self.landmarks.seen_by_any(keyframes), return_counts=True)
        positions = self.landmarks.positions.take(landmarks, 0)
        points = project(pose, positions, view.focal)
        x, y = (np.abs(points[:, axis] - view.centre[axis]) < view.reach[axis] for axis in (0, 1))
        inside = np.flatnonzero(x & y)
        now = (pose[:3, 3] - positions.take(inside, 0)).astype(np.float32) / np.float32(view.focal)
        then = self.landmarks.footprints.take(landmarks[inside], 0)
        size, mapped_size = np.sqrt(_dot(now, now)), np.sqrt(_dot(then, then))
        angle = np.arccos(np.clip(_dot(now, then) / (size * mapped_size), -1, 1))
        familiarity = 1 - np.maximum(angle / _WIDEST_ANGLE, np.abs(np.log(size / mapped_size)) / np.log(_GREATEST_ZOOM))
        promise = sightings[inside] * familiarity
        best = np.flatnonzero(
            promise > (np.partition(promise, -budget)[-budget].clip(0) if len(promise) > budget else 0)
        )
        return Expected(landmarks[inside[best]], points.take(inside[best], 0), familiarity[best])

    def _candidates(self, view: View, guess: Pose, expected: Expected, radius: float) -> Matches:
        """Every keypoint that lies near an expected landmark and resembles it."""
        near = view.tree.query(expected.points, max(2, round(radius / 3)), distance_upper_bound=radius)[1]
        columns, rank = np.nonzero(near < len(view))
        rows = near[columns, rank]
        seen = view.upright(roll_of(guess, self.landmarks.up)).take(rows, 0)
        similarities = _dot(seen, unit_descriptors(self.landmarks.descriptors.take(expected.landmarks[columns], 0)))
        alike = similarities > _SIMILAR
        return rows[alike], columns[alike], similarities[alike]


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", first, second)
