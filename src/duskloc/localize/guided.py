"""Guided matching: given a rough pose, look for each landmark in view where it should appear, and refine the pose.

Rows are gathered with `take`, which is several times faster than indexing by an array.
"""

from functools import lru_cache

import numpy as np
from scipy.spatial import cKDTree

from duskloc.geometry import Pose, roll_of, stance_of
from duskloc.keypoints.matching import Matches, mutual, similar_pairs, unit_descriptors
from duskloc.keypoints.view import View
from duskloc.localize.observation import Expected, Observation
from duskloc.localize.pnp import INLIER, Correspondences, Prior, consensus, project, ransac_near, refine
from duskloc.maps import Map

_SIMILAR = 0.5
_KEYFRAMES, _BEST_PAIRS = 24, 150
_DOUBT, _DOUBT_A_METRE = np.array([1.1, 3.0]), np.array([4.0, 10.0])  # times the doubt in metres, and in radians
_BEST_MAP, _MOST_A_METRE = np.array([0.002, 0.0005]), np.array([0.022, 0.025])  # metres and radians
_WIDEST_ANGLE, _GREATEST_ZOOM = np.radians(50), 2.5  # beyond these a landmark no longer looks like its descriptor
_NEEDS_CONSENSUS = 12.0  # pixels; within a wider radius, too many matches are false for a robust loss alone


class GuidedMatcher:
    def __init__(self, map_: Map) -> None:
        assert map_.landmarks is not None
        self.landmarks = map_.landmarks
        self._poses, self._stances = map_.map_from_cameras, cKDTree(stance_of(map_.map_from_cameras))
        self._local_map = lru_cache(32)(self._gather)

    def __call__(self, view: View, guess: Pose, radius: float, budget: int, prior: Prior | None = None) -> Observation:
        """Looks for at most `budget` landmarks, each within `radius` pixels of where the `guess` puts it."""
        expected = self._expect(view, guess, budget)
        rows, columns, similarities = _candidates(view, expected, radius)
        landmarks = expected.landmarks

        best_rows, best_columns, _ = mutual(rows, columns, similarities)
        matches = self.correspondences(view, best_rows, landmarks[best_columns])
        is_unsure = radius > _NEEDS_CONSENSUS and 2 * np.sum(matches.errors(guess) < 2 * INLIER) < len(matches)
        agreed = ransac_near(guess, matches, prior) if is_unsure else guess
        if prior and not prior.admits(agreed):
            agreed = guess
        pose = refine(agreed, matches, (min(radius / 2, 4), 2.0), prior)

        close = self.correspondences(view, rows, landmarks[columns]).errors(pose) < 1.6 * INLIER
        rows, columns, similarities = mutual(rows[close], columns[close], similarities[close])
        matches = self.correspondences(view, rows, landmarks[columns])
        pose = refine(pose, matches, (1.3, 1.0), prior)
        inliers = np.flatnonzero(matches.errors(pose) < INLIER)
        return Observation(
            view, pose, expected, rows[inliers], columns[inliers], similarities[inliers], matches[inliers]
        )

    def among(self, view: View, landmarks: np.ndarray, guess: Pose) -> Pose | None:
        """The pose at which the view shows these landmarks, anywhere in the image. Only the roll is guessed."""
        descriptors = unit_descriptors(self.landmarks.descriptors.take(landmarks, 0))
        pairs = similar_pairs(view.upright(roll_of(guess, self.landmarks.up)), descriptors, 0.6)
        return self.solve(view, landmarks, pairs)

    def solve(self, view: View, landmarks: np.ndarray, pairs: Matches) -> Pose | None:
        """The pose that most of the best pairs of keypoints and `landmarks` agree on."""
        rows, columns, similarities = mutual(*pairs)
        best = np.argsort(-similarities, kind="stable")[:_BEST_PAIRS]
        return consensus(self.correspondences(view, rows[best], landmarks[columns[best]]))

    def keyframes_near(self, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """Their distances in stance and their numbers, the nearest first."""
        return self._stances.query(stance_of(pose), range(1, 1 + min(_KEYFRAMES, self._stances.n)))

    def correspondences(self, view: View, keypoints: np.ndarray, landmarks: np.ndarray) -> Correspondences:
        positions, spreads = self.landmarks.positions.take(landmarks, 0), self.landmarks.spreads.take(landmarks, 0)
        return Correspondences(view.points.take(keypoints, 0), positions, spreads, view.focal)

    def _expect(self, view: View, pose: Pose, budget: int) -> Expected:
        """Of the landmarks in view, those most likely to be recognized."""
        distances, keyframes = self.keyframes_near(pose)
        landmarks, sightings, positions = self._local_map(frozenset(keyframes.tolist()))
        points = project(pose, positions, view.focal)
        x, y = (np.abs(points[:, axis] - view.centre[axis]) < view.reach[axis] for axis in (0, 1))
        inside = np.flatnonzero(x & y)
        now = (pose[:3, 3] - positions.take(inside, 0)).astype(np.float32) / np.float32(view.focal)
        then = self.landmarks.footprints.take(landmarks[inside], 0)
        size, mapped_size = np.sqrt(_dot(now, now)), np.sqrt(_dot(then, then))
        angle = np.arccos(np.clip(_dot(now, then) / (size * mapped_size), -1, 1))
        familiarity = 1 - np.maximum(angle / _WIDEST_ANGLE, np.abs(np.log(size / mapped_size)) / np.log(_GREATEST_ZOOM))
        familiarity *= np.minimum(2 * self.landmarks.stability(landmarks[inside]), 1) ** 0.5
        promise = sightings[inside] * familiarity
        least = np.partition(promise, -budget)[-budget].clip(0) if len(promise) > budget else 0
        best = np.flatnonzero(promise > least)
        chosen = inside[best]
        return Expected(
            int(keyframes[0]),
            self._poses[keyframes],
            distances[0],
            self._error(distances[0]),
            view.upright(roll_of(pose, self.landmarks.up)),
            landmarks[chosen],
            points.take(chosen, 0),
            sightings[chosen],
            size[best] * view.focal,
            self.landmarks.descriptors.take(landmarks[chosen], 0),
            familiarity[best],
        )

    def _gather(self, keyframes: frozenset[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their landmarks, how many of them saw each, and where those are."""
        landmarks, sightings = np.unique(self.landmarks.seen_by_any(keyframes), return_counts=True)
        return landmarks, sightings, self.landmarks.positions.take(landmarks, 0)

    def _error(self, distance: float) -> np.ndarray:
        """The map's doubt is measured between neighbouring keyframes. It adds up, and more so away from them."""
        doubt = self.landmarks.doubt
        deviations = _DOUBT * doubt + np.minimum(_DOUBT_A_METRE * doubt, _MOST_A_METRE) * min(distance, 1.0)
        return np.diag(np.repeat(deviations**2 + _BEST_MAP**2, 3))


def _candidates(view: View, expected: Expected, radius: float) -> Matches:
    """Every keypoint that lies near an expected landmark and resembles it."""
    near = view.tree.query(expected.points, max(2, round(radius / 3)), distance_upper_bound=radius)[1]
    columns, rank = np.nonzero(near < len(view))
    rows = near[columns, rank]
    similarities = _dot(expected.upright.take(rows, 0), unit_descriptors(expected.descriptors.take(columns, 0)))
    alike = similarities > _SIMILAR
    return rows[alike], columns[alike], similarities[alike]


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", first, second)
