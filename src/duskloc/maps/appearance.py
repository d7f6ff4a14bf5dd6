"""The keyframes' own features, end to end, for methods that compare images and use no landmarks."""

from dataclasses import dataclass

import numpy as np

from duskloc.maps.paged import Table

CUES = {"phash": np.uint8, "histogram": np.float32}  # those of `Features.cues` that a map keeps


@dataclass(frozen=True, eq=False)
class Appearance:
    offsets: np.ndarray  # (K + 1,) int64: keyframe k has rows `offsets[k]:offsets[k + 1]` of the next two
    keypoints: Table  # (O, 2) float32
    descriptors: Table  # (O, D)
    phashes: np.ndarray  # (K, 8) uint8, or (K, 0)
    histograms: np.ndarray  # (K, bins) float32, or (K, 0)
