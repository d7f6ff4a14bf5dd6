"""For a robot that stays on the floor."""

from dataclasses import replace

import numpy as np

from duskloc.geometry import Pose, advance, difference, invert, move_covariance, planar_pose, yaw_of
from duskloc.types import Estimate, State

_FIXED = [2, 3, 4]  # z, roll and pitch
_FLOOR = np.diag([0.005, 0.002, 0.002]) ** 2  # how flat it is, in metres and radians
_OFF_THE_FLOOR = 0.3, np.radians(10), np.radians(10)


def put_on_floor(estimate: Estimate, base_from_camera: Pose) -> Estimate:
    """The most likely pose that has the base upright at z = 0. The raw fix stays as it was measured."""
    if estimate.map_from_camera is None or estimate.covariance is None:
        return estimate
    base = estimate.map_from_camera @ invert(base_from_camera)
    covariance = move_covariance(estimate.covariance, estimate.map_from_camera, base)
    surprise = difference(_flat(base), base)[_FIXED]
    if (np.abs(surprise) > _OFF_THE_FLOOR).any():
        reason = f"localize.planar is set, but the base is tilted or at z = {base[2, 3]:.2f} m: check the mounting"
        return Estimate(estimate.stamp, State.LOST, reason=reason)
    # A mounting that is slightly off must not be paid for in x and y, so a large surprise counts for little.
    gain = np.linalg.solve(covariance[_FIXED][:, _FIXED] + _FLOOR + np.diag(surprise**2), covariance[_FIXED]).T
    base, covariance = _flat(advance(base, gain @ surprise)), covariance - gain @ covariance[_FIXED]
    camera = base @ base_from_camera
    return replace(estimate, map_from_camera=camera, covariance=move_covariance(covariance, base, camera))


def _flat(base: Pose) -> Pose:
    return planar_pose(base[0, 3], base[1, 3], yaw_of(base))
