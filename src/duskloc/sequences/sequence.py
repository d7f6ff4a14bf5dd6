"""A recording of any form, as a stream of samples."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from duskloc.calibration import Calibration
from duskloc.errors import DusklocError
from duskloc.geometry import Pose
from duskloc.types import Frame, Sample

log = logging.getLogger(__name__)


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


@dataclass(frozen=True, eq=False)
class Sequence:
    """Can be read any number of times, and holds one image at a time."""

    path: Path
    count: int
    shots: Callable[[], Iterator[Shot]]
    why_uncalibrated: str = ""  # empty when there is a calibration
    why_unposed: str = ""  # empty when there are poses in the map, or they were not asked for
    rectified: bool = False
    with_depth: bool = False
    companions: tuple[Path, ...] = ()  # the tables that belong to it, read or not: no output may replace them

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Sample]:
        """A bad image gives a sample with a problem. A fault that every image shares is an error."""
        any_frame, first_problem = False, ""
        for shot in self.shots():
            image, frame, problem = None, None, ""
            try:
                image = shot.image()
                frame = self._frame(shot, image)
                any_frame = True
            except DusklocError as error:
                if image is not None and not any_frame:  # the calibration does not fit
                    raise DusklocError(f"{self.path}: {error}") from error
                problem = str(error)
                first_problem = first_problem or problem
            poses = shot.map_from_camera, shot.odom_from_camera, shot.base_from_camera
            yield Sample(shot.stamp, frame, problem, *poses, self._depth(shot))
        if not any_frame:
            raise DusklocError(f"no image of {self.path} can be read: {first_problem or 'it holds none'}")

    def require_calibration(self) -> None:
        if self.why_uncalibrated:
            raise DusklocError(
                f"no calibration: {self.why_uncalibrated}; give --source.calibration FILE, "
                "or use a map of the place preset, which needs none"
            )

    def require_poses(self) -> None:
        if self.why_unposed:
            raise DusklocError(f"no poses in the map: {self.why_unposed}")

    def _frame(self, shot: Shot, image: np.ndarray) -> Frame:
        height, width = image.shape[:2]
        camera = shot.calibration.camera_for(width, height, self.rectified) if shot.calibration else None
        return Frame(shot.stamp, image, camera)

    def _depth(self, shot: Shot) -> np.ndarray | None:
        try:
            return shot.depth() if shot.depth and self.with_depth else None
        except DusklocError as error:
            log.warning("a frame goes without depth: %s", error)
            return None
