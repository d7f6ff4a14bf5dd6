"""A map in memory."""

import mmap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from duskloc.camera import Camera
from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.maps.landmarks import Landmarks
from duskloc.maps.manifest import MANIFEST, damaged
from duskloc.maps.reader import MapReader
from duskloc.maps.survey import Survey


@dataclass(frozen=True, eq=False)
class Appearance:
    """The keyframes' own features, end to end, for methods that compare images and use no landmarks."""

    offsets: np.ndarray  # (K + 1,) int64: keyframe k has rows `offsets[k]:offsets[k + 1]` of the next two
    keypoints: np.ndarray  # (O, 2) float32
    descriptors: np.ndarray  # (O, D)
    phashes: np.ndarray  # (K, 8) uint8, or (K, 0)
    histograms: np.ndarray  # (K, bins) float32, or (K, 0)

    def check(self, keyframes: int) -> None:
        """Raises ValueError unless the arrays fit each other."""
        tables = self.keypoints, self.descriptors, self.phashes, self.histograms
        if self.offsets.shape != (keyframes + 1,) or self.offsets.dtype != np.int64:
            raise ValueError("there is not one offset for each keyframe")
        if self.offsets[0] != 0 or (np.diff(self.offsets) < 0).any():
            raise ValueError("the offsets do not rise from zero")
        rows = int(self.offsets[-1])
        if [table.shape[:-1] for table in tables] != [(rows,), (rows,), (keyframes,), (keyframes,)]:
            raise ValueError("the arrays differ in length")


@dataclass(frozen=True, eq=False)
class Map:
    config: Config  # the settings it was built with
    extractor: str  # as in `Features.extractor`
    survey: Survey  # what it was computed from
    map_from_cameras: np.ndarray  # (K, 4, 4), after refinement
    places: np.ndarray  # (K, P) float32 of unit length
    landmarks: Landmarks | None = None  # for `localize.method: geometry`
    appearance: Appearance | None = None  # for the other methods
    folder: Path | None = None

    @classmethod
    def open(cls, folder: str | Path, verify: bool = False) -> "Map":
        """The arrays stay on disk until they are used. `verify` compares the checksums of the large files too."""
        folder = Path(folder)
        reader = MapReader(folder, verify)
        survey = reader.survey()
        map_ = cls(
            reader.config(),
            reader.manifest.extractor,
            survey,
            reader.poses("poses"),
            reader.array("places", np.float32, (len(survey), None)),
            reader.record(Landmarks, "landmarks"),
            reader.record(Appearance, "appearance"),
            folder,
        )
        if map_.config.localize.method == "geometry" and map_.landmarks is None:
            raise damaged(folder / MANIFEST, "it lists no landmarks", rebuildable=True)
        return map_

    def __len__(self) -> int:
        return len(self.survey)

    def camera(self, keyframe: int) -> Camera | None:
        return self.survey.rigs[keyframe].camera

    def image(self, keyframe: int) -> np.ndarray:
        """The keyframe's view before enhancement: uint8, grey or BGR, of the size that its camera has."""
        return self.survey.frame(keyframe).image

    def release_pages(self) -> None:
        """Leaves what has been read of the files to the system's cache, where it no longer counts as our memory."""
        records = [vars(record) for record in (self.landmarks, self.appearance) if record]
        for source in (self.places, *(array for record in records for array in record.values())):
            while isinstance(source, np.ndarray):
                source = source.base
            if isinstance(source, mmap.mmap):
                source.madvise(mmap.MADV_DONTNEED)

    def require(self, extractor: str) -> None:
        """Refuses features that cannot be compared with this map's."""
        if extractor != self.extractor:
            name = self.folder or "MAP"
            raise DusklocError(
                f"the map {name} holds features of {self.extractor}, but these are of {extractor}; run with the "
                f"preset and model that it was built with, or recompute it with `duskloc map rebuild {name}`"
            )
