"""Finds what travels with a camera: projector dots, hot pixels, dirt, a part of the robot."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.spatial import cKDTree

from duskloc.types import Features

_SAMPLES, _FEWEST_SAMPLES = 40, 8
_RADIUS = 1.0  # pixels, as the extractor saw them
_SHARE = 0.5


class FixedPoints:
    """The spots of each camera's image that hold a keypoint in most of its keyframes, wherever it points."""

    def __init__(self, features: Sequence[Features], cameras: Sequence[Hashable]) -> None:
        """`cameras` tell, for each keyframe, which camera took it."""
        self._features, self._cameras = features, cameras
        self._taken_by: dict[Hashable, list[int]] = defaultdict(list)
        for keyframe, camera in enumerate(cameras):
            self._taken_by[camera].append(keyframe)
        self._spots: dict[Hashable, cKDTree] = {}

    def avoided_by(self, keyframe: int) -> np.ndarray:
        """A mask of the keyframe's keypoints that lie on none of them."""
        if (camera := self._cameras[keyframe]) not in self._spots:
            self._spots[camera] = self._find(self._taken_by[camera])
        if not self._spots[camera].n:
            return np.ones(len(self._features[keyframe].keypoints), bool)
        return np.isinf(self._spots[camera].query(self._points(keyframe), distance_upper_bound=_RADIUS)[0])

    def _find(self, keyframes: list[int]) -> cKDTree:
        samples = keyframes[:: -(-len(keyframes) // _SAMPLES)]
        points = np.concatenate([self._points(keyframe) for keyframe in samples])
        repeats = cKDTree(points).query_ball_point(points, _RADIUS, return_length=True)
        return cKDTree(points[repeats > max(_SHARE * len(samples), _FEWEST_SAMPLES)])

    def _points(self, keyframe: int) -> np.ndarray:
        features = self._features[keyframe]
        return features.keypoints / features.pixel_size
