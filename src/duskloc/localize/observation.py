"""One view matched to the map at one pose: what was expected, what was found, and how well that fixes the pose.

Inliers are counted by the parts of the image that they fall in. A poster that hangs in two rooms gives many inliers in
few parts, and leaves the rest of the view unexplained.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from duskloc.geometry import Pose, advance, deviations
from duskloc.keypoints.view import View
from duskloc.localize.pnp import DAMPING, Correspondences, information, linearize
from duskloc.types import Fix

_CELL, _REGION = 12, 32  # pixels of a `View`
_DOUBTFUL, _CERTAIN = 0.55, 0.8  # descriptor similarities that count for nothing, and in full
_DISTRUSTED = 3
_THIN_SUPPORT = 20
_STRONG_KEYPOINTS = 60
_LINEAR = 0.05  # metres


@dataclass(frozen=True, eq=False)
class Expected:
    """The landmarks that a pose should see."""

    keyframe: int  # the nearest
    map_from_keyframes: Pose  # (K, 4, 4) of all whose landmarks were considered
    distance: float  # from it, in stance
    error: np.ndarray  # (6, 6): the covariance that the map itself adds to a pose here
    upright: np.ndarray  # (N, D) the view's descriptors, with this pose's roll taken out
    landmarks: np.ndarray  # (E,)
    points: np.ndarray  # (E, 2) where they should appear
    sightings: np.ndarray  # (E,) how many of those keyframes saw it
    ranges: np.ndarray  # (E,) metres from the camera
    descriptors: np.ndarray  # (E, D) as the map stores them
    familiarity: np.ndarray  # (E,) 1 when seen as it was mapped, down to 0 when from too far another way


@dataclass(frozen=True, eq=False)
class Observation:
    view: View
    map_from_camera: Pose
    expected: Expected
    keypoints: np.ndarray  # (M,) inliers, as rows of the view
    found: np.ndarray  # (M,) and as rows of `expected`
    similarities: np.ndarray  # (M,)
    inliers: Correspondences

    @property
    def landmarks(self) -> np.ndarray:
        return self.expected.landmarks[self.found]

    @cached_property
    def errors(self) -> np.ndarray:
        return self.inliers.errors(self.map_from_camera)

    @cached_property
    def weights(self) -> np.ndarray:
        """(M,) from 0 for an inlier that may be chance to 1 for a convincing one."""
        return np.clip((self.similarities - _DOUBTFUL) / (_CERTAIN - _DOUBTFUL), 0, 1) * np.exp(-(self.errors**2) / 8)

    @cached_property
    def sure(self) -> np.ndarray:
        """Rows of the inliers that match well, on keypoints that stand clear of noise."""
        return np.flatnonzero((self.similarities > _CERTAIN) & (self.keypoints < (self.view.clear or len(self.view))))

    @cached_property
    def support(self) -> float:
        """How many separate cells hold a convincing inlier."""
        return self._in_cells(self.weights)

    @cached_property
    def firm_support(self) -> float:
        """The same, by a stricter measure: noise on a plain floor finds some landmarks wherever it is looked for."""
        is_strong = self.keypoints < max(self.view.clear, 150)
        similar = np.clip((self.similarities - 0.65) / 0.2, 0, 1)
        return self._in_cells(similar * np.exp(-(self.errors**2) / 3) * np.where(is_strong, 1, 0.4))

    @cached_property
    def explained(self) -> np.ndarray:
        """For each region of the image, from 0 to 1: landmarks were found in it."""
        return in_regions(self.inliers.points, self.weights, 1)

    @cached_property
    def mapped(self) -> np.ndarray:
        """For each region, from 0 to 1: landmarks should be easy to find in it."""
        return in_regions(self.expected.points, self.expected.familiarity**2, 6)

    @cached_property
    def clear(self) -> np.ndarray:
        """For each region, from 0 to 1: the image has detail there that is surely not noise."""
        return in_regions(self.view.points[: self.view.clear], None, 2)

    @cached_property
    def detail(self) -> np.ndarray:
        """Like `clear`, but by the strongest keypoints where few are clear or the extractor cannot tell."""
        clear = self.view.clear
        return in_regions(self.view.points[: max(clear, _STRONG_KEYPOINTS) if clear else 300], None, 2)

    @cached_property
    def spread(self) -> float:
        """Pixels: the standard deviation of the convincing inliers, as a geometric mean over their two axes."""
        points = self.inliers.points[self.weights > 0.5]
        return float(abs(np.linalg.det(np.cov(points.T))) ** 0.25) if len(points) > 3 else 0.0

    @cached_property
    def thickness(self) -> float:
        """Metres from their plane within which most of the convincing inliers lie."""
        positions = self.inliers.positions[self.weights > 0.5]
        if len(positions) <= 3:
            return 0.0
        offsets = positions - np.median(positions, axis=0)
        return float(np.percentile(np.abs(offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, 0]), 70))

    @property
    def familiarity(self) -> float:
        """That of the inliers, as in `Expected`."""
        return float(np.average(self.expected.familiarity[self.found], weights=self.weights))

    @property
    def unfound(self) -> float:
        """Regions in which none of the landmarks was found."""
        return float(self.mapped @ (1 - self.explained))

    @property
    def missing(self) -> float:
        """Those of them that have clear detail."""
        return float((self.mapped * self.clear) @ (1 - self.explained))

    @cached_property
    def normal_equations(self) -> tuple[np.ndarray, np.ndarray]:
        """The (6, 6) information about the pose, and the (6,) gradient at it.

        They leave out the few inliers that the pose leans on most. When the true matches lie along one shelf, the pose
        can swing about it until some landmark elsewhere meets a keypoint by chance, which must not vouch for it.
        """
        residuals, jacobians = linearize(self.map_from_camera, self.inliers)
        weights, rows = self.weights**2, jacobians.reshape(6, -1)
        influence = np.linalg.solve(information(jacobians, weights), rows).reshape(jacobians.shape)
        weights[np.argsort((influence[:3] ** 2).sum((0, 1)) * weights)[-_DISTRUSTED:]] = 0
        noise = (weights @ self.errors**2 + 10) / (2 * weights.sum() + 5)  # px² on an axis; few cannot vouch for less
        weights /= noise * (1 + _THIN_SUPPORT / (self.support + 1))
        return information(jacobians, weights), rows @ (residuals * weights).ravel()

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the pose against the landmarks; their own error is not in it."""
        covariance = np.linalg.inv(self.normal_equations[0] + DAMPING)
        # A loose pose lies in a curved valley, and is further off than its derivatives say.
        return covariance * min(1 + (deviations(covariance)[0] / _LINEAR) ** 2, 5)

    @property
    def total_covariance(self) -> np.ndarray:
        return self.covariance + self.expected.error

    @cached_property
    def measured(self) -> Pose:
        """`map_from_camera` as the inliers alone have it, without the pull of any prediction."""
        information, gradient = self.normal_equations
        return advance(self.map_from_camera, -np.linalg.solve(information + DAMPING, gradient))

    def as_fix(self) -> Fix:
        pixels = self.view.pixels[self.keypoints]
        return Fix(self.measured, self.total_covariance, self.expected.keyframe, False, pixels, self.landmarks)

    def _in_cells(self, weights: np.ndarray) -> float:
        best = np.zeros(64 * 64)
        np.maximum.at(best, _cells(self.inliers.points, _CELL), weights)
        return float(best.sum())


def in_regions(points: np.ndarray, weights: np.ndarray | None, full: float) -> np.ndarray:
    """The weight of the points in each region of the image, as a share of `full` and at most 1."""
    return np.minimum(np.bincount(_cells(points, _REGION, 32), weights, 32 * 32) / full, 1)


def _cells(points: np.ndarray, size: int, across: int = 64) -> np.ndarray:
    """Cell numbers on a square grid, which repeats for a view that is wider."""
    cells = np.floor(points * (1 / size)).astype(int) & (across - 1)
    return cells[:, 0] + across * cells[:, 1]
