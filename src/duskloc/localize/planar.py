"""For a robot that stays on the floor."""

from dataclasses import replace

import numpy as np

from duskloc.geometry import Pose, advance, difference, invert, move_covariance, planar_pose, yaw_of
from duskloc.maps import Map
from duskloc.types import Estimate, Refusal, State

_FIXED = [2, 3, 4]  # z, roll and pitch
_FLATNESS = np.diag([0.005, 0.002, 0.002]) ** 2  # in metres and radians
_OFF_THE_FLOOR = 0.3, np.radians(10), np.radians(10)
_KEYFRAMES = 24  # that tell the height hereabouts
_SAME_HEIGHT = 0.05  # metres


class Floor:
    def __init__(self, map_: Map) -> None:
        self._cameras = map_.map_from_cameras[:, :3, 3]

    def __call__(self, estimate: Estimate, odom_from_camera: Pose | None, base_from_camera: Pose | None) -> Estimate:
        """The most likely pose that has the base upright at its height. The raw fix stays as it was measured."""
        if base_from_camera is None:
            return Estimate(estimate.stamp, State.LOST, reason=Refusal.UNMOUNTED)
        if estimate.map_from_camera is None or estimate.covariance is None:
            return estimate
        base = estimate.map_from_camera @ invert(base_from_camera)
        height = self._height(estimate.map_from_camera, odom_from_camera, base_from_camera)
        covariance = move_covariance(estimate.covariance, estimate.map_from_camera, base)
        innovation = difference(_upright(base, height), base)[_FIXED]
        if (np.abs(innovation) > _OFF_THE_FLOOR).any():
            return Estimate(estimate.stamp, State.LOST, reason=Refusal.OFF_THE_FLOOR)
        # A mounting that is slightly off must not be paid for in x and y, so a large innovation counts for little.
        spread = covariance[_FIXED][:, _FIXED] + _FLATNESS + np.diag(innovation**2)
        gain = np.linalg.solve(spread, covariance[_FIXED]).T
        base, covariance = _upright(advance(base, gain @ innovation), height), covariance - gain @ covariance[_FIXED]
        camera = base @ base_from_camera
        return replace(estimate, map_from_camera=camera, covariance=move_covariance(covariance, base, camera))

    def _height(self, map_from_camera: Pose, odom_from_camera: Pose | None, base_from_camera: Pose) -> float:
        """The base's z: as TF has it or, on another storey or where TF leaves it out, as the survey had it."""
        above_base = base_from_camera[2, 3]
        by_tf = 0.0 if odom_from_camera is None else (odom_from_camera @ invert(base_from_camera))[2, 3]
        nearest = np.argsort(np.abs(self._cameras - map_from_camera[:3, 3]) @ (1, 1, 10))[:_KEYFRAMES]
        by_survey = float(np.median(self._cameras[nearest, 2])) - above_base
        measured = map_from_camera[2, 3] - above_base
        # The survey may have been made with another camera, so it has to fit clearly better.
        return by_survey if abs(measured - by_survey) + _SAME_HEIGHT < abs(measured - by_tf) else by_tf


def _upright(base: Pose, height: float) -> Pose:
    pose = planar_pose(base[0, 3], base[1, 3], yaw_of(base))
    pose[2, 3] = height
    return pose
