"""Given a rough pose, match the landmarks that should be in view where they should appear, and refine the pose."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from duskloc.geometry import Pose, roll_of
from duskloc.localize.pnp import Correspondences, project, ransac, refine
from duskloc.maps import Map
from duskloc.matching import mutual, unit_descriptors
from duskloc.view import View

INLIER = 2.5  # pixels of a `View`
_SIMILAR = 0.5
_GAZE = 2.0  # metres: keyframes are near a pose when they stand near it and look at the same point this far ahead
_KEYFRAMES = 30
_MOST_LANDMARKS = 2000
_WIDEST_ANGLE, _GREATEST_ZOOM = np.radians(50), 2.5  # beyond these a landmark no longer looks like its descriptor


@dataclass(frozen=True, eq=False)
class Alignment:
    view: View
    map_from_camera: Pose
    information: np.ndarray  # (6, 6) at 1 px of noise
    keyframe: int  # the nearest
    keypoints: np.ndarray  # (M,) inliers, as rows of the view
    landmarks: np.ndarray  # (M,)
    similarities: np.ndarray  # (M,)
    errors: np.ndarray  # (M,) pixels
    expected: np.ndarray  # (E, 2) where the landmarks in view should appear
    familiarity: np.ndarray  # (E,) 1 for a landmark seen as it was mapped, 0 for one seen from too far another way


class Aligner:
    def __init__(self, map_: Map) -> None:
        assert map_.landmarks is not None
        self.landmarks = map_.landmarks
        self._stances = cKDTree(_stance(map_.map_from_cameras))

    def __call__(self, view: View, guess: Pose, radius: float, exclude: int | None = None) -> Alignment:
        """`radius` is how many pixels a landmark may lie from where the `guess` puts it."""
        keyframes = self.keyframes_near(guess)
        landmarks, expected, familiarity = self._in_view(view, guess, keyframes[keyframes != exclude])
        near = view.tree.query(expected, 2 if radius <= 6 else 4 if radius <= 12 else 10, distance_upper_bound=radius)[
            1
        ]
        columns, rank = np.nonzero(near < len(view))
        rows = near[columns, rank]
        descriptors = unit_descriptors(self.landmarks.descriptors[landmarks])
        similarities = np.einsum(
            "nd,nd->n", view.upright(roll_of(guess, self.landmarks.up))[rows], descriptors[columns]
        )
        alike = similarities > _SIMILAR
        rows, columns, similarities = rows[alike], columns[alike], similarities[alike]

        pose, first = guess, mutual(rows, columns, similarities)
        matches = self.correspondences(view, first[0], landmarks[first[1]])
        if radius > 12:
            found = ransac(matches, 2 * INLIER, 200)
            pose = pose if found is None else found
        pose = refine(pose, matches, (min(radius / 2, 4), 2.0))[0]
        close = self.correspondences(view, rows, landmarks[columns]).errors(pose) < 1.6 * INLIER
        rows, columns, similarities = mutual(rows[close], columns[close], similarities[close])
        matches = self.correspondences(view, rows, landmarks[columns])
        pose, information = refine(pose, matches, (1.5, 1.0, 1.0))
        errors = matches.errors(pose)
        inliers = errors < INLIER
        found_again = (values[inliers] for values in (rows, landmarks[columns], similarities, errors))
        return Alignment(view, pose, information, int(keyframes[0]), *found_again, expected, familiarity)  # type: ignore[misc]

    def keyframes_near(self, pose: Pose) -> np.ndarray:
        return self._stances.query(_stance(pose), range(1, min(_KEYFRAMES, self._stances.n) + 1))[1]

    def correspondences(self, view: View, keypoints: np.ndarray, landmarks: np.ndarray) -> Correspondences:
        positions, spreads = self.landmarks.positions[landmarks], self.landmarks.spreads[landmarks]
        return Correspondences(view.points[keypoints], positions, spreads, view.focal)

    def _in_view(self, view: View, pose: Pose, keyframes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The landmarks most likely to be recognized from `pose`, where they should appear, and their familiarity."""
        landmarks, sightings = np.unique(self.landmarks.seen_by_any(keyframes), return_counts=True)
        positions = self.landmarks.positions[landmarks]
        points = project(pose, positions, view.focal)
        inside = np.flatnonzero((np.abs(points - view.centre) < view.reach).all(1))
        now, then = (pose[:3, 3] - positions[inside]) / view.focal, self.landmarks.footprints[landmarks[inside]]
        size, mapped_size = (np.sqrt(np.einsum("ni,ni->n", ray, ray)) for ray in (now, then))
        angle = np.arccos(np.clip(np.einsum("ni,ni->n", now, then) / (size * mapped_size), -1, 1))
        change = np.maximum(angle / _WIDEST_ANGLE, np.abs(np.log(size / mapped_size)) / np.log(_GREATEST_ZOOM))
        promise = sightings[inside] * (1 - change)
        best = np.argsort(-promise, kind="stable")[: min(_MOST_LANDMARKS, int((promise > 0).sum()))]
        return landmarks[inside[best]], points[inside[best]], 1 - change[best]


def _stance(map_from_camera: Pose) -> np.ndarray:
    position = map_from_camera[..., :3, 3]
    return np.concatenate([0.5 * position, position + _GAZE * map_from_camera[..., :3, 2]], -1)
