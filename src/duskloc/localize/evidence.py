"""Whether an alignment deserves belief, and how precise it is.

Inliers are counted by the cells of the image that they fall in. A poster that hangs in two rooms gives many inliers
in few cells, and leaves the rest of the view unexplained.
"""

from dataclasses import dataclass

import numpy as np

from duskloc.localize.alignment import Alignment
from duskloc.localize.pnp import information
from duskloc.types import Fix

_CELL, _REGION = 12, 32  # pixels of a `View`
_DOUBTFUL, _CERTAIN = 0.55, 0.8  # descriptor similarities that count for nothing, and in full
_STRONG_KEYPOINTS = 300
_PLAIN_REGIONS = 8
_DISTRUSTED = 3
_CALIBRATION = 0.55  # the weights discard information that is real; this puts about 95% of errors in the 95% region
_THIN_SUPPORT = 20


@dataclass(frozen=True)
class Bar:
    """What an alignment must reach."""

    support: float
    recall: float


FROM_COLD = Bar(support=10, recall=0.3)
# With a good guess, each landmark has one small spot in which to match by chance, not the whole image.
WITH_PRIOR = Bar(support=4, recall=0.15)

# Four standard deviations of a published pose stay short of wrong, which is 50 cm or 15°.
_LOOSEST_METRES, _LOOSEST_RADIANS = 0.12, np.radians(3.5)
_ALONE = 3.5  # a single frame's errors have longer tails than a track's, so its variance counts for more


class Evidence:
    def __init__(self, alignment: Alignment) -> None:
        self.alignment = alignment
        points, expected = alignment.view.points, alignment.expected
        weights = np.clip((alignment.similarities - _DOUBTFUL) / (_CERTAIN - _DOUBTFUL), 0, 1)
        weights *= np.exp(-(alignment.errors**2) / 8)
        # How many separate cells hold a convincing inlier.
        self.support = float(_best_in_cells(points[alignment.keypoints], weights, _CELL).sum())
        # Of the regions where the frame has detail and landmarks should be easy to find, the share where some were.
        found = np.minimum(_sum_in_cells(points[alignment.keypoints], weights, _REGION), 1)
        mapped = np.minimum(_sum_in_cells(expected.points, expected.familiarity**2, _REGION) / 6, 1)
        visible = np.minimum(_sum_in_cells(points[:_STRONG_KEYPOINTS], None, _REGION) / 3, 1)
        self.recall = float((found * mapped * visible).sum() / ((mapped * visible).sum() + 2))
        clear = _sum_in_cells(points[: alignment.view.features.clear_keypoints], None, _REGION) > 0
        # Whether the frame plainly shows something else where landmarks should be, not merely too little to tell.
        self.contradicts = (mapped * clear).sum() > _PLAIN_REGIONS and self.recall < WITH_PRIOR.recall
        # The less of the view is explained, the likelier it is that the pose fits one part at the cost of the rest.
        self.covariance = (
            _covariance(alignment, weights) * (1 + _THIN_SUPPORT / (self.support + 1)) / (self.recall + 0.01) ** 2
        )

    def shortfall(self, bar: Bar) -> str:
        """Why the alignment may be of another place or mere chance; empty when it cannot."""
        if self.support < bar.support:
            return f"too few landmarks agree on a pose ({len(self.alignment.landmarks)} inliers)"
        if self.recall < bar.recall:
            return f"only {self.recall:.0%} of what should be in view was found"
        return ""

    def fix(self, lasting: np.ndarray) -> Fix | str:
        """`lasting` is the covariance that the map itself adds."""
        if not is_precise(_ALONE * self.covariance):
            return f"the landmarks in view fix the position only to {deviations(self.covariance)[0]:.2f} m"
        found = self.alignment
        pixels = found.view.pixels[found.keypoints]
        return Fix(
            found.map_from_camera, self.covariance + lasting, found.keyframe, pixels=pixels, landmarks=found.landmarks
        )


def deviations(covariance: np.ndarray) -> tuple[float, float]:
    """Standard deviations in metres and radians, each along its worst direction."""
    metres, radians = np.sqrt(np.abs(np.linalg.eigvalsh([covariance[:3, :3], covariance[3:, 3:]])[:, -1]))
    return metres, radians


def is_precise(covariance: np.ndarray) -> bool:
    metres, radians = deviations(covariance)
    return metres < _LOOSEST_METRES and radians < _LOOSEST_RADIANS


def _covariance(alignment: Alignment, weights: np.ndarray) -> np.ndarray:
    """From the geometry and the residuals of the convincing inliers, less the few that the pose leans on most.

    When the true matches lie along one shelf, the pose can swing about it until some landmark elsewhere meets a
    keypoint by chance. Such an inlier must not vouch for the pose.
    """
    jacobians, weights = alignment.jacobians, weights**2
    influence = (np.linalg.inv(information(jacobians, weights)) @ jacobians.reshape(6, -1)).reshape(jacobians.shape)
    weights[np.argsort((influence[:3] ** 2).sum((0, 1)) * weights)[-_DISTRUSTED:]] = 0
    noise = (weights @ alignment.errors**2 + 10) / (2 * weights.sum() + 5)  # px² on an axis; few cannot vouch for less
    return np.linalg.inv(information(jacobians, weights)) * noise * _CALIBRATION


def _cells(points: np.ndarray, size: int) -> np.ndarray:
    """Cell numbers on a grid of 64×64, which repeats for a view that is wider."""
    cells = np.floor(points * (1 / size)).astype(int) & 63
    return cells[:, 0] + 64 * cells[:, 1]


def _sum_in_cells(points: np.ndarray, weights: np.ndarray | None, size: int) -> np.ndarray:
    return np.bincount(_cells(points, size), weights, 64 * 64)


def _best_in_cells(points: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    best = np.zeros(64 * 64, weights.dtype)
    np.maximum.at(best, _cells(points, size), weights)
    return best
