"""A map in memory."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from duskloc.camera import Camera
from duskloc.config import Config
from duskloc.errors import DusklocError, as_path
from duskloc.maps.appearance import Appearance
from duskloc.maps.landmarks import MISSES_TO_RETIRE, Landmarks
from duskloc.maps.manifest import MANIFEST, ChangedPlace, Run, damaged
from duskloc.maps.reader import MapReader
from duskloc.maps.survey import Survey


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
    runs: tuple[Run, ...] = ()  # oldest first; their keyframes follow each other in this order
    identity: str = ""  # names the map's frame, so only `map build` changes it

    @classmethod
    def open(cls, folder: str | Path, verify: bool = False) -> "Map":
        """Large arrays stay on disk until they are used. `verify` compares the checksums of the large files too."""
        return cls.read(MapReader(as_path(folder), verify))

    @classmethod
    def read(cls, reader: MapReader) -> "Map":
        landmarks = reader.landmarks()
        map_ = cls(
            reader.config(),
            reader.version.extractor,
            reader.survey(),
            reader.solved_poses(),
            reader.places(),
            landmarks and landmarks.without_retired(),
            reader.appearance(),
            reader.folder,
            tuple(reader.version.runs),
            reader.manifest.identity,
        )
        if map_.config.localize.method == "geometry" and map_.landmarks is None:
            raise damaged(reader.folder / MANIFEST, "it lists no landmarks", rebuildable=True)
        return map_

    def __len__(self) -> int:
        return len(self.survey)

    def camera(self, keyframe: int) -> Camera | None:
        rig = self.survey.rigs[keyframe]
        return rig.solved or rig.camera

    def calibrated(self, camera: Camera | None, name: str = "") -> Camera | None:
        """What to use in place of a frame's calibration: another one, if mapping found this very one to be off."""
        return self._corrections.get((camera, name)) or self._corrections.get((camera, "")) or camera

    def changes(self) -> list[tuple[Run, ChangedPlace]]:
        """Those whose landmarks may not have retired yet, the newest first."""
        return [(run, place) for run in self.runs[: -MISSES_TO_RETIRE - 1 : -1] for place in run.changes]

    def files(self) -> list[Path]:
        """Those of its runs. Some are empty, and would pass for anything."""
        return [self.folder / path for run in self.runs for path in run.paths()] if self.folder else []

    def run_numbers(self) -> np.ndarray:
        """(K,) the `Run.number` of each keyframe."""
        return np.repeat([run.number for run in self.runs], [run.keyframes for run in self.runs])

    def image(self, keyframe: int) -> np.ndarray:
        """The keyframe's view before enhancement: uint8, grey or BGR, of the size that its camera has."""
        return self.survey.frame(keyframe).image

    def require(self, extractor: str) -> None:
        """Refuses features that cannot be compared with this map's."""
        if extractor != self.extractor:
            name = self.folder or "MAP"
            raise DusklocError(
                f"the map {name} holds features of {self.extractor}, but these are of {extractor}; run with the "
                f"preset and model that it was built with, or recompute it with `duskloc map rebuild {name}`"
            )

    @cached_property
    def _corrections(self) -> dict[tuple[Camera | None, str], Camera | None]:
        """The newest holds. A map's only camera is known by any name."""
        rigs = [rig for run in self.runs for rig in run.rigs]
        names = {rig.name for rig in rigs}
        return {(rig.camera, rig.name if len(names) > 1 else ""): rig.solved for rig in rigs if rig.solved}
