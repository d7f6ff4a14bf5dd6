"""A map in memory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from duskloc.camera import Camera
from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.maps.landmarks import Landmarks


@dataclass(frozen=True, eq=False)
class Appearance:
    """The keyframes' own features, end to end, for methods that compare images and use no landmarks."""

    offsets: np.ndarray  # (K + 1,) int64: keyframe k has rows `offsets[k]:offsets[k + 1]` of the next two
    keypoints: np.ndarray  # (O, 2) float32
    descriptors: np.ndarray  # (O, D)
    phashes: np.ndarray  # (K, 8) uint8, or (K, 0)
    histograms: np.ndarray  # (K, bins) float32, or (K, 0)


@dataclass(frozen=True, eq=False)
class Map:
    config: Config  # the settings it was built with
    extractor: str  # as in `Features.extractor`
    stamps: np.ndarray  # (K,) int64
    map_from_cameras: np.ndarray  # (K, 4, 4), after refinement
    cameras: tuple[Camera | None, ...]  # one a keyframe
    places: np.ndarray  # (K, P) float32 of unit length
    landmarks: Landmarks | None = None  # for `localize.method: geometry`
    appearance: Appearance | None = None  # for the other methods
    folder: Path | None = None

    def __len__(self) -> int:
        return len(self.stamps)

    def require(self, extractor: str) -> None:
        """Refuses features that cannot be compared with this map's."""
        if extractor != self.extractor:
            name = self.folder or "MAP"
            raise DusklocError(
                f"the map {name} holds features of {self.extractor}, but these are of {extractor}; run with the "
                f"preset and model that it was built with, or recompute it with `duskloc map rebuild {name}`"
            )
