"""The 3-D points of a map, and which keyframes see them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Landmarks:
    positions: np.ndarray  # (L, 3) float64 metres in the map
    descriptors: np.ndarray  # (L, D) like `Features.descriptors`: the mean over the keyframes that see it
    footprints: np.ndarray  # (L, 3) float32: points to where it is seen from; as long as a pixel of a `View` is there
    spreads: np.ndarray  # (L, 3) float32 metres: one standard deviation along the least certain direction
    errors: np.ndarray  # (L,) float32 mean reprojection error, in pixels of the keyframes
    offsets: np.ndarray  # (K + 1,) int64: keyframe k sees `seen[offsets[k]:offsets[k + 1]]`
    seen: np.ndarray  # (O,) int32 landmark numbers
    up: np.ndarray  # (3,) the direction of the map that points to the top of the image in every descriptor
    doubt: np.ndarray  # (2,) metres and radians: how far the poses given for mapping were off, as the images tell

    def seen_by(self, keyframe: int) -> np.ndarray:
        return self.seen[self.offsets[keyframe] : self.offsets[keyframe + 1]]

    def seen_by_any(self, keyframes: Iterable[int]) -> np.ndarray:
        """With a repeat for each further keyframe that sees a landmark."""
        return np.concatenate([self.seen[:0], *map(self.seen_by, keyframes)])

    def check(self, keyframes: int) -> None:
        """Raises ValueError unless the arrays fit each other and a map of so many keyframes."""
        count = len(self.positions)
        if any(vectors.shape != (count, 3) for vectors in (self.positions, self.footprints, self.spreads)):
            raise ValueError("the landmarks' positions, footprints and spreads are not all L×3")
        if self.up.shape != (3,) or self.doubt.shape != (2,):
            raise ValueError("the landmarks' upward direction or their doubt has the wrong shape")
        if self.descriptors.ndim != 2 or len(self.descriptors) != count or self.errors.shape != (count,):
            raise ValueError("there is not one descriptor and one error for each landmark")
        if self.offsets.shape != (keyframes + 1,) or self.offsets.dtype.kind != "i" or self.seen.dtype.kind != "i":
            raise ValueError("there is not one list of landmarks for each keyframe")
        if self.offsets[0] != 0 or self.seen.shape != (self.offsets[-1],) or (np.diff(self.offsets) < 0).any():
            raise ValueError("the keyframes' lists of landmarks overlap or leave gaps")
        if self.seen.min(initial=0) < 0 or self.seen.max(initial=-1) >= count:
            raise ValueError("a keyframe sees a landmark that does not exist")
