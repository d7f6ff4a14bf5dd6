"""Finds what travels with the camera: projector dots, hot pixels, dirt, a part of the robot."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from duskloc.types import Features

_SAMPLES, _FEWEST_SAMPLES = 40, 8
_RADIUS = 1.0  # pixels, as the extractor saw them
_SHARE = 0.5


class FixedPoints:
    """The spots of the image that hold a keypoint in most keyframes, wherever the camera points."""

    def __init__(self, features: Sequence[Features]) -> None:
        samples = [features[index] for index in range(0, len(features), -(-len(features) // _SAMPLES))]
        points = np.concatenate([sample.keypoints / sample.pixel_size for sample in samples])
        repeats = cKDTree(points).query_ball_point(points, _RADIUS, return_length=True)
        self._spots = cKDTree(points[repeats > max(_SHARE * len(samples), _FEWEST_SAMPLES)])

    def avoided_by(self, features: Features) -> np.ndarray:
        """A mask of the keypoints that lie on none of them."""
        return np.isinf(self._spots.query(features.keypoints / features.pixel_size, distance_upper_bound=_RADIUS)[0])
