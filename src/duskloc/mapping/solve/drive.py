"""What the solver is given, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from duskloc.camera import Camera
from duskloc.geometry import Pose
from duskloc.keypoints.view import View
from duskloc.maps.lazy import Lazy


@dataclass(frozen=True, eq=False)
class Drive:
    """The keyframes of one recording, in its order. A pose that was not recorded is all NaN."""

    stamps: np.ndarray  # (K,) int64
    scales: Sequence[Sequence[View]]  # each keyframe at each scale, finest last, without what travels with the camera
    places: np.ndarray  # (K, P)
    depths: Sequence[np.ndarray | None]
    map_from_cameras: np.ndarray  # (K, 4, 4)
    odom_from_cameras: np.ndarray  # (K, 4, 4)
    base_from_cameras: np.ndarray  # (K, 4, 4)

    def __len__(self) -> int:
        return len(self.stamps)

    def only(self, keyframes: np.ndarray) -> "Drive":
        scales, depths = [Lazy.of(views, keyframes) for views in self.scales], Lazy.of(self.depths, keyframes)
        poses = (each[keyframes] for each in (self.map_from_cameras, self.odom_from_cameras, self.base_from_cameras))
        return Drive(self.stamps[keyframes], scales, self.places[keyframes], depths, *poses)


@dataclass(frozen=True)
class Finding:
    kind: str  # jump, odometry, offset, mounting, delay, focal, distortion or disagreement
    line: str  # for the user
    mended: bool = True


@dataclass(frozen=True, eq=False)
class Correction:
    """What a robot should load in place of one camera's own settings. None where they were right."""

    camera: Camera | None = None
    base_from_camera: Pose | None = None
    time_offset: float | None = None  # seconds to add to an image's stamp
    time_shift: float = 0.0  # seconds that Kalibr's file added, which `camera` must go on adding in its place


@dataclass(frozen=True, eq=False)
class Solution:
    map_from_cameras: np.ndarray  # (K, 4, 4)
    cameras: list[Camera]  # one a keyframe: the calibration to triangulate with
    doubt: np.ndarray  # (2,) metres and radians: the error that is left in the poses
    findings: list[Finding] = field(default_factory=list)
    corrections: dict[str, Correction] = field(default_factory=dict)  # by `Frame.camera_name`
