"""A Kalman filter on the camera's pose. It moves by odometry or, without any, keeps its velocity."""

import numpy as np

from duskloc.geometry import Pose, advance, difference, invert, move_covariance, separation

# Odometry errs systematically, so its standard deviations grow in proportion to the motion since the last fix.
_METRES_A_METRE, _RADIANS_A_METRE, _RADIANS_A_RADIAN = 0.03, 0.02, 0.04
# It also jitters, by slip, vibration and timing: variances for each metre, radian and second.
_JITTER_A_METRE = np.repeat([0.015, 0.01], 3) ** 2
_JITTER_A_RADIAN = np.repeat([0.01, 0.02], 3) ** 2
_JITTER_A_SECOND = np.repeat([0.002, 0.002], 3) ** 2

_FIRST_SPEED = np.repeat([1.0, 1.0], 3)  # m/s and rad/s, before any is measured
_AGILITY = np.repeat([0.6, 1.2], 3)  # how much the velocity may change in a second, as a random walk
_SLACK = np.diag(np.repeat([0.02, np.radians(0.5)], 3) ** 2)  # for what no model holds: bumps, rolling shutters, clocks
_GATE = 40.0  # on a chi-square of 6 degrees, with room for errors that are not normal


class Belief:
    def __init__(self, map_from_camera: Pose, covariance: np.ndarray) -> None:
        self.map_from_camera = map_from_camera
        self._velocity = np.zeros(6)
        self._covariance = np.diag(np.concatenate([np.zeros(6), _FIRST_SPEED**2]))  # (12, 12): pose, then velocity
        self._covariance[:6, :6] = covariance
        self._unseen = np.zeros(2)  # metres and radians of odometry since the last fix
        self.fixes = 0

    @property
    def covariance(self) -> np.ndarray:
        return self._covariance[:6, :6]

    def follow(self, odom_from_before: Pose, odom_from_now: Pose, seconds: float) -> None:
        moved = self.map_from_camera @ invert(odom_from_before) @ odom_from_now
        step = np.array(separation(odom_from_before, odom_from_now))
        jitter = step[0] * _JITTER_A_METRE + step[1] * _JITTER_A_RADIAN + seconds * _JITTER_A_SECOND
        noise = jitter + _drift(self._unseen + step) ** 2 - _drift(self._unseen) ** 2
        covariance = move_covariance(self._covariance[:6, :6], self.map_from_camera, moved) + np.diag(noise)
        self._covariance = np.diag(np.concatenate([np.zeros(6), _FIRST_SPEED**2]))
        self._covariance[:6, :6] = covariance
        self._velocity = difference(moved, self.map_from_camera) / seconds if seconds else self._velocity
        self.map_from_camera, self._unseen = moved, self._unseen + step

    def glide(self, seconds: float) -> None:
        self.map_from_camera = advance(self.map_from_camera, self._velocity * seconds)
        motion = np.kron([[1, seconds], [0, 1]], np.eye(6))
        noise = np.kron([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]], np.diag(_AGILITY**2))
        self._covariance = motion @ self._covariance @ motion.T + noise

    def agrees(self, map_from_camera: Pose, covariance: np.ndarray) -> bool:
        surprise = difference(map_from_camera, self.map_from_camera)
        return bool(surprise @ np.linalg.solve(self.covariance + covariance + _SLACK, surprise) < _GATE)

    def correct(self, map_from_camera: Pose, covariance: np.ndarray) -> None:
        gain = np.linalg.solve(self._covariance[:6, :6] + covariance, self._covariance[:6]).T
        step = gain @ difference(map_from_camera, self.map_from_camera)
        self.map_from_camera, self._velocity = advance(self.map_from_camera, step[:6]), self._velocity + step[6:]
        shrunk = self._covariance - gain @ self._covariance[:6]
        self._covariance, self._unseen = (shrunk + shrunk.T) / 2, np.zeros(2)
        self.fixes += 1


def _drift(travelled: np.ndarray) -> np.ndarray:
    metres, radians = travelled
    return np.repeat([_METRES_A_METRE * metres, _RADIANS_A_METRE * metres + _RADIANS_A_RADIAN * radians], 3)
