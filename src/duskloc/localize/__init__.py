"""The third stage: from a frame's features to a pose in the map, or the reason for none."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import Pose
from duskloc.localize.planar import Floor
from duskloc.localize.tracker import Tracker
from duskloc.maps import Map
from duskloc.types import Estimate, Features, Fix, Refusal, State


class Localizer:
    def __init__(self, map_: Map, config: Config) -> None:
        self._map, self._is_single = map_, config.localize.mode == "single"
        self._floor = Floor(map_) if config.localize.planar else None
        self._locate = _locator(map_, config)

    def __call__(
        self, features: Features, odom_from_camera: Pose | None = None, base_from_camera: Pose | None = None
    ) -> Estimate:
        """Odometry and mounting are those at the frame's stamp."""
        self._map.require(features.extractor)
        if features.camera:
            features = replace(features, camera=self._map.calibrated(features.camera, features.camera_name))
        if not isinstance(self._locate, Tracker):
            estimate = _of_keyframe(features.stamp, self._locate(features))
        elif self._is_single:
            self._locate.reset()
            estimate = self._locate(replace(features, followed_from=0), None, None)
        else:
            estimate = self._locate(features, odom_from_camera, base_from_camera)
        if self._is_single and estimate.state is State.INITIALIZING:
            estimate = Estimate(estimate.stamp, State.LOST, reason=estimate.reason)
        return self._floor(estimate, odom_from_camera, base_from_camera) if self._floor else estimate

    def reset(self) -> None:
        """Forget where the robot is."""
        if isinstance(self._locate, Tracker):
            self._locate.reset()

    def set_pose(self, map_from_camera: Pose, covariance: np.ndarray) -> None:
        """Start from a pose of the next frame's camera that is known by other means. Only tracking uses it."""
        if isinstance(self._locate, Tracker):
            self._locate.set_pose(map_from_camera, covariance)


def _of_keyframe(stamp: int, fix: Fix | Refusal) -> Estimate:
    if isinstance(fix, Refusal):
        return Estimate(stamp, State.AMBIGUOUS if fix is Refusal.AMBIGUOUS else State.LOST, reason=fix)
    return Estimate(stamp, State.TRACKING, fix.map_from_camera, fix.covariance, fix)


def _locator(map_: Map, config: Config) -> Tracker | Callable[[Features], Fix | Refusal]:
    if config.localize.method == "place":
        from duskloc.localize.papers.place import PlaceLocator

        return PlaceLocator(map_, config)
    if config.localize.method == "vlmsf":
        from duskloc.localize.papers.vlmsf import VlmsfLocator

        return VlmsfLocator(map_, config)
    if map_.landmarks is None:
        raise DusklocError("the map has no landmarks, which localize.method geometry needs: run `duskloc map rebuild`")
    return Tracker(map_, config.localize)
