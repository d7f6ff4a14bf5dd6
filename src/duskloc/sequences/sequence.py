"""A recording of any form, as a stream of samples."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import numpy as np

from duskloc.calibration import Calibration
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import Pose
from duskloc.transforms import SECOND
from duskloc.types import Frame, Sample

log = logging.getLogger(__name__)

_MOST_MISFITS = 100  # images of another size than the calibration's, before a camera's first that fits


@dataclass(frozen=True, eq=False)
class Shot:
    """A sample whose image is not decoded yet."""

    stamp: int
    image: Callable[[], np.ndarray]
    calibration: Calibration | None = None
    map_from_camera: Pose | None = None
    odom_from_camera: Pose | None = None
    base_from_camera: Pose | None = None
    depth: Callable[[], np.ndarray] | None = None
    rectified: bool = False
    camera_name: str = ""
    optical_from_camera: Pose | None = None

    def placed(self, optical_from_camera: Pose | None) -> "Shot":
        """Moves poses of the recording's optical frame to the camera that the image shows."""
        if optical_from_camera is None:
            return self
        poses = {name: getattr(self, name) for name in ("map_from_camera", "odom_from_camera", "base_from_camera")}
        moved = {name: pose @ optical_from_camera for name, pose in poses.items() if pose is not None}
        return replace(self, **moved, optical_from_camera=optical_from_camera)

    def frame(self, image: np.ndarray) -> Frame:
        height, width = image.shape[:2]
        camera = self.calibration.camera_for(width, height, self.rectified) if self.calibration else None
        return Frame(self.stamp, image, camera, self.camera_name)


def time_shift(config: SourceConfig, calibration: Calibration | None) -> int:
    """Nanoseconds to add to an image's stamp."""
    return round(Decimal(str(config.time_offset)) * SECOND) + (calibration.time_shift if calibration else 0)


@dataclass(frozen=True, eq=False)
class Sequence:
    """Can be read any number of times, and holds one image at a time."""

    path: Path
    count: int
    shots: Callable[[], Iterator[Shot]]
    why_uncalibrated: str = ""  # empty when there is a calibration
    why_unposed: str = ""  # empty when there are poses in the map, or they were not asked for
    with_depth: bool = False
    companions: tuple[Path, ...] = ()  # the tables that belong to it, read or not: no output may replace them

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Sample]:
        """A bad image gives a sample with a problem. A fault that all of a camera's images share is an error."""
        working: set[str] = set()
        misfits: dict[str, list[str]] = {}
        first_problem, depth_problems = "", Counter[str]()
        for shot in self.shots():
            image, frame, problem = None, None, ""
            try:
                image = shot.image()
                frame = shot.frame(image)
                working.add(shot.camera_name)
                misfits.pop(shot.camera_name, None)
            except DusklocError as error:
                problem = f"{shot.camera_name}: {error}" if shot.camera_name else str(error)
                first_problem = first_problem or problem
            if frame is None and image is not None and shot.camera_name not in working:
                misfits.setdefault(shot.camera_name, []).append(problem)
                if len(misfits[shot.camera_name]) == _MOST_MISFITS:
                    break
            poses = shot.map_from_camera, shot.odom_from_camera, shot.base_from_camera
            yield Sample(
                shot.stamp, frame, problem, *poses, self._depth(shot, depth_problems), shot.optical_from_camera
            )
        for problems in misfits.values():
            raise DusklocError(f"{self.path}: {problems[-1]}")
        if not working:
            raise DusklocError(f"no image of {self.path} can be read: {first_problem or 'it holds none'}")
        if depth_problems:
            log.warning("%d frames go without depth; the first: %s", depth_problems.total(), next(iter(depth_problems)))

    def require_calibration(self) -> None:
        if self.why_uncalibrated:
            raise DusklocError(
                f"no calibration: {self.why_uncalibrated}; give --source.calibration FILE, "
                "or use a map of the place preset, which needs none"
            )

    def require_poses(self) -> None:
        if self.why_unposed:
            raise DusklocError(f"no poses in the map: {self.why_unposed}")

    def _depth(self, shot: Shot, problems: Counter[str]) -> np.ndarray | None:
        try:
            return shot.depth() if shot.depth and self.with_depth else None
        except DusklocError as error:
            problems[str(error)] += 1
            return None
