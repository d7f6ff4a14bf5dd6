"""What is solved for: the keyframes' poses, and a few settings of each camera."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from duskloc.camera import COEFFICIENTS, Camera
from duskloc.geometry import Pose
from duskloc.mapping.solve.linear import Normal, advanced, rechained

HELD = 1e-7  # the deviation of an unknown that is not to move
LOOSE = 1e3  # metres and radians: keeps a pose where it is if nothing else does


class Setting(IntEnum):
    """Each is a block of six numbers, all zero when the recording is right."""

    LENS = 0  # the focal length's relative change, and what is added to the first two distortion coefficients
    MOUNTING = 1  # where the given poses put the camera, as a step in its own frame
    DELAY = 2  # seconds: the given poses are of so much later than the image
    ODOMETRY_MOUNTING = 3
    ODOMETRY_DELAY = 4
    WHEELS = 5  # odometry's relative error in distance and in turning, and its veer a metre about three axes
    OFFSET = 6  # the step, about the origin, from the map's frame to that of the given poses


_LIKELY = {  # how wrong each is apt to be
    Setting.LENS: (0.05, 0.1, 0.03),
    Setting.MOUNTING: (0.02,) * 3 + (0.05,) * 3,
    Setting.DELAY: (0.2,),
    Setting.ODOMETRY_MOUNTING: (0.02,) * 3 + (0.05,) * 3,
    Setting.ODOMETRY_DELAY: (0.2,),
    Setting.WHEELS: (0.1, 0.05, 0.02, 0.02, 0.02),
    Setting.OFFSET: (10.0,) * 6,
}


class Unknowns:
    def __init__(self, poses: Pose, owners: np.ndarray) -> None:
        """`owners` (K,) numbers the camera of each keyframe."""
        self.poses, self.owners = poses, owners
        self.settings = np.zeros((len(Setting), owners.max() + 1, 6))
        self.freedom = np.full_like(self.settings, HELD)
        for setting in Setting:
            self.free(setting)

    @property
    def width(self) -> int:
        """In blocks."""
        return len(self.poses) + self.settings.size // 6

    def columns(self, setting: Setting, owners: np.ndarray) -> np.ndarray:
        return len(self.poses) + setting * self.settings.shape[1] + owners

    def free(self, setting: Setting) -> None:
        self.freedom[setting, :, : len(_LIKELY[setting])] = _LIKELY[setting]

    def hold(self, which: Setting | tuple) -> None:
        """Puts some of `settings` back to zero, and keeps them there."""
        self.settings[which], self.freedom[which] = 0, HELD

    def prior(self, first_is_fixed: bool) -> Normal:
        loose = np.full((len(self.poses), 6), LOOSE)
        loose[0] = HELD if first_is_fixed else LOOSE
        values = np.vstack([np.zeros_like(loose), self.settings.reshape(-1, 6)])
        return Normal.prior(values, np.vstack([loose, self.freedom.reshape(-1, 6)]))

    def advance(self, step: np.ndarray, as_chain: bool) -> None:
        self.poses = (rechained if as_chain else advanced)(self.poses, step[: len(self.poses)])
        self.settings += step[len(self.poses) :].reshape(self.settings.shape) * (self.freedom > HELD)
        self.settings[Setting.LENS] = self.settings[Setting.LENS].clip(-0.5, 0.5)


def with_lens(camera: Camera, lens: np.ndarray) -> Camera:
    """The camera after a change of `Setting.LENS`."""
    distortion = np.array(camera.distortion or [0.0] * COEFFICIENTS[camera.model][0])
    distortion[:2] += lens[1:3]
    fx, fy = float(camera.fx * (1 + lens[0])), float(camera.fy * (1 + lens[0]))
    return replace(camera, fx=fx, fy=fy, distortion=tuple(distortion) if lens[1:3].any() else camera.distortion)


def bend_of(camera: Camera, lens: np.ndarray) -> float:
    """The most that a change of `Setting.LENS` moves a point by its distortion, in focal lengths."""
    radii = np.linspace(0, min(np.hypot(camera.width, camera.height) / 2 / camera.focal, 1), 20)
    return float(np.abs(lens[1] * radii**3 + lens[2] * radii**5).max())
