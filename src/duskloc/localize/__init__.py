"""The third stage: from a frame's features to a pose in the map, or the reason for none."""

from collections.abc import Callable
from itertools import count

import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import Pose
from duskloc.localize.geometric import AMBIGUOUS, GeometricLocator
from duskloc.localize.planar import put_on_floor
from duskloc.localize.tracker import Tracker
from duskloc.maps import Map
from duskloc.types import Estimate, Features, Fix, State

_FRAMES_A_RELEASE = 100  # or a robot that has been everywhere would hold the whole map in memory


class Localizer:
    def __init__(self, map_: Map, config: Config) -> None:
        self._map, self._planar = map_, config.localize.planar
        self._frames = count()
        self._locate = _locator(map_, config)
        tracks = config.localize.mode == "track"
        self._tracker = Tracker(self._locate) if tracks and isinstance(self._locate, GeometricLocator) else None

    def __call__(
        self, features: Features, odom_from_camera: Pose | None = None, base_from_camera: Pose | None = None
    ) -> Estimate:
        """Odometry and mounting are those at the frame's stamp."""
        self._map.require(features.extractor)
        if next(self._frames) % _FRAMES_A_RELEASE == 0:
            self._map.release_pages()
        estimate = self._tracker(features, odom_from_camera) if self._tracker else self._alone(features)
        if not self._planar:
            return estimate
        if base_from_camera is None:
            reason = "localize.planar needs the camera's mounting: the transform from the base to the camera"
            return Estimate(features.stamp, State.LOST, reason=reason)
        return put_on_floor(estimate, base_from_camera)

    def reset(self) -> None:
        """Forget where the camera is."""
        if self._tracker:
            self._tracker.reset()

    def set_pose(self, map_from_camera: Pose, covariance: np.ndarray) -> None:
        """Start from a pose known by other means. Only tracking uses it."""
        if self._tracker:
            self._tracker.set_pose(map_from_camera, covariance)

    def _alone(self, features: Features) -> Estimate:
        fix = self._locate(features)
        if isinstance(fix, str):
            return Estimate(features.stamp, State.AMBIGUOUS if fix == AMBIGUOUS else State.LOST, reason=fix)
        return Estimate(features.stamp, State.TRACKING, fix.map_from_camera, fix.covariance, fix)


def _locator(map_: Map, config: Config) -> Callable[[Features], Fix | str]:
    if config.localize.method == "place":
        from duskloc.localize.place import PlaceLocator

        return PlaceLocator(map_, config)
    if config.localize.method == "vlmsf":
        from duskloc.localize.vlmsf import VlmsfLocator

        return VlmsfLocator(map_, config)
    if map_.landmarks is None:
        raise DusklocError("the map has no landmarks, which localize.method geometry needs: run `duskloc map rebuild`")
    return GeometricLocator(map_, config)
