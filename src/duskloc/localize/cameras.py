"""What is known of each of a robot's cameras: where it sits, and whether it still delivers new images."""

from dataclasses import dataclass

import numpy as np

from duskloc.geometry import Pose, invert, separation
from duskloc.keypoints.view import View
from duskloc.types import Features, Refusal

_FEWEST_KEYPOINTS = 12
_STILL, _STILL_SPEED = (0.01, np.radians(0.3)), 0.05  # metres and radians; metres and radians a second


@dataclass(frozen=True, eq=False)
class _Image:
    """The last new one, with the odometry and the speed when it came."""

    features: Features
    odom_from_camera: Pose | None
    speed: float


class Cameras:
    def __init__(self) -> None:
        self._stamps: dict[str, int] = {}
        self._images: dict[str, _Image] = {}
        self._mountings: dict[str, Pose] = {}
        self._body_from_base: Pose | None = None

    def has_looped(self, features: Features) -> bool:
        """Its stamp has gone back, as when a bag starts again. Different cameras' frames may come in any order."""
        return features.stamp < self._stamps.get(features.camera_name, features.stamp)

    def mounting(self, name: str, base_from_camera: Pose | None) -> Pose | None:
        """The camera on the body that is tracked: the base, or the first camera if it came with no mounting."""
        if base_from_camera is None:
            if not self._mountings:
                self._mountings[name] = np.eye(4)
        elif self._body_from_base is not None:
            self._mountings[name] = self._body_from_base @ base_from_camera
        elif name in self._mountings or not self._mountings:
            self._body_from_base = self._mountings.setdefault(name, base_from_camera) @ invert(base_from_camera)
        return self._mountings.get(name)

    def view(self, features: Features, odom_from_camera: Pose | None, speed: float) -> View | Refusal:
        self._stamps[features.camera_name] = features.stamp
        if features.camera is None:
            return Refusal.UNCALIBRATED
        if len(view := View(features)) < _FEWEST_KEYPOINTS:
            return Refusal.BLANK
        last = self._images.get(features.camera_name)
        if last is None or not (features.is_repeat or np.array_equal(last.features.keypoints, features.keypoints)):
            self._images[features.camera_name] = _Image(features, odom_from_camera, speed)
            return view
        # No sensor gives the same image twice. The copy still tells the truth, if the robot has not moved.
        if odom_from_camera is None or last.odom_from_camera is None:
            return view if last.speed < _STILL_SPEED else Refusal.FROZEN
        return view if np.less(separation(odom_from_camera, last.odom_from_camera), _STILL).all() else Refusal.FROZEN
