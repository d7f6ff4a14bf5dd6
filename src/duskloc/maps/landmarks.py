"""The 3-D points of a map, and which keyframes see them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Landmarks:
    positions: np.ndarray  # (L, 3) float64 metres in the map
    descriptors: np.ndarray  # (L, D) like `Features.descriptors`
    errors: np.ndarray  # (L,) float32 mean reprojection error, in pixels of the keyframes
    offsets: np.ndarray  # (K + 1,) int64: keyframe k sees `seen[offsets[k]:offsets[k + 1]]`
    seen: np.ndarray  # (O,) int32 landmark numbers

    def seen_by(self, keyframe: int) -> np.ndarray:
        return self.seen[self.offsets[keyframe] : self.offsets[keyframe + 1]]
