"""A Kalman filter on the robot's base, with a short window of the poses that its cameras have had.

Errors of poses are in a covariance's coordinates (see `geometry`). Steps and velocities are in the base's own frame.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy

import numpy as np

from duskloc.config.localize import LocalizeConfig
from duskloc.geometry import Pose, advance, deviations, difference, lever, move_covariance
from duskloc.localize.pnp import GATE, Prior

# The state. After these come six for each remembered pose.
_POSE, _VELOCITY = slice(0, 6), slice(6, 12)
_WHEELS = slice(12, 17)  # the odometry's error in distance and in turn, as shares, and its veer in radians a metre
_MAP = slice(
    17, 23
)  # how far the map is off hereabouts, in its standard deviations: more frames cannot average it away
_SIZE = 23
_LAST_READING = "odometry"  # the key of the base's pose at it, while readings are missing


def _axes(metres: float, radians: float) -> np.ndarray:
    return np.diag(np.repeat([metres, radians], 3) ** 2)


_ANY_SPEED, _WHEEL_SPEED = _axes(1.0, 1.0), _axes(0.1, 0.1)
_AGILITY = _axes(0.6, 1.2)  # how much the velocity may change in a second, as a random walk
_ANY_WHEELS = np.diag([0.03, 0.03, 0.02, 0.02, 0.02]) ** 2
_WHEELS_LAST, _MAP_LASTS = 500.0, 2.0  # metres over which these errors change
_SLIP_A_RADIAN, _CREEP_A_SECOND = _axes(0.01, 0.015), _axes(0.001, 0.001)
_FLATTEST = 0.25  # of the noise remains out of the plane of a floor
_BIAS_LASTS = 0.7  # seconds
_SLACK = _axes(0.02, np.radians(0.5))  # for what no model holds: bumps, rolling shutters, clocks

# Takes the remembered poses and the camera's; gives normal equations about all but the first, relative to that one.
RelativeModel = Callable[[Pose], tuple[np.ndarray, np.ndarray]]


class Filter:
    """Arrays are replaced and never changed, so a shallow copy is a filter of its own."""

    def __init__(self, map_from_base: Pose, covariance: np.ndarray, config: LocalizeConfig) -> None:
        self.map_from_base = map_from_base
        self._slip_a_metre = _axes(config.odometry_noise, np.radians(config.odometry_turn_noise))
        self._precision = config.precision, np.radians(config.turn_precision)
        self._mean = np.zeros(_SIZE)  # but for the pose
        self._covariance = np.eye(_SIZE)
        for part, prior in (_POSE, covariance), (_VELOCITY, _ANY_SPEED), (_WHEELS, _ANY_WHEELS):
            self._covariance[part, part] = prior
        self._remembered: dict[Hashable, Pose] = {}
        self._offset = np.zeros(6)  # from the camera to where the last fix saw it
        # With no odometry to tell otherwise, a sudden change in the size of the map's error would pass for motion.
        self._bias, self._renewal = np.zeros((6, 6)), 1.0

    @property
    def speed(self) -> np.ndarray:
        """Metres and radians a second."""
        return np.linalg.norm(self._mean[_VELOCITY].reshape(2, 3), axis=1)

    @property
    def covariance(self) -> np.ndarray:
        return self._covariance[_POSE, _POSE]

    @property
    def is_precise(self) -> bool:
        """Enough to be published."""
        return bool(np.less(deviations(self.covariance), self._precision).all())

    def camera(self, base_from_camera: Pose) -> tuple[Pose, np.ndarray]:
        """`map_from_camera` and its covariance."""
        pose = self.map_from_base @ base_from_camera
        return pose, move_covariance(self.covariance, self.map_from_base, pose)

    def prior(self, base_from_camera: Pose, slip: Iterable[float] = (0, 0)) -> Prior:
        """Where the landmarks should put the camera, if the last step may be off by further metres and radians."""
        pose, covariance = self.camera(base_from_camera)
        return Prior(advance(pose, self._offset), covariance + _SLACK + _axes(*slip))

    def follow(self, step: Pose, seconds: float, turn_axes: np.ndarray) -> None:
        """Predicts by the odometry's `step` since its last reading, `seconds` ago.

        A robot that turns about one axis only stays on a floor: its heading and its place there drift, and little else.
        """
        source, start = self._slot(_LAST_READING), self._remembered.get(_LAST_READING, self.map_from_base)
        twist = difference(step, np.eye(4))
        metres, radians = np.linalg.norm(twist.reshape(2, 3), axis=1)
        by_wheels = np.zeros((6, 5))
        by_wheels[:3, 0], by_wheels[3:, 1], by_wheels[3:, 2:] = (
            twist[:3],
            twist[3:],
            np.sign(seconds) * metres * np.eye(3),
        )
        twist = twist + by_wheels @ self._mean[_WHEELS]
        transition, noise = self._move(start, twist, source)
        transition[_POSE, _WHEELS] = _turned(start) @ by_wheels
        freedom = _turned(start) @ _freedom(turn_axes)
        slip = metres * self._slip_a_metre + radians * _SLIP_A_RADIAN
        slip[:3, :3] += (
            slip[3:, 3:] * metres**2 / 3
        )  # what the heading's error does on the way, should the step be long
        noise[_POSE, _POSE] = freedom @ slip @ freedom.T + abs(seconds) * _CREEP_A_SECOND
        if abs(seconds) > 0.005:
            self._mean[_VELOCITY] = twist / seconds
            transition[_VELOCITY], noise[_VELOCITY, _VELOCITY] = 0, _WHEEL_SPEED
        self._covariance = transition @ self._covariance @ transition.T + noise
        self._renewal = 1.0
        self.forget(_LAST_READING)

    def glide(self, seconds: float) -> None:
        """Predicts by the velocity."""
        self._renewal += abs(seconds) / _BIAS_LASTS
        turned, span = _turned(self.map_from_base), abs(seconds)
        transition, noise = self._move(self.map_from_base, self._mean[_VELOCITY] * seconds, _POSE)
        transition[_POSE, _VELOCITY] = turned * seconds
        noise[_POSE, _POSE], noise[_VELOCITY, _VELOCITY] = _AGILITY * span**3 / 3, _AGILITY * span
        noise[_POSE, _VELOCITY] = turned @ _AGILITY * seconds * span / 2
        noise[_VELOCITY, _POSE] = noise[_POSE, _VELOCITY].T
        self._covariance = transition @ self._covariance @ transition.T + noise

    def loosened(self, slip: Iterable[float]) -> "Filter":
        """One whose last step may be off by further metres and radians, for a reason that the next will not share."""
        loose = copy(self)
        loose._covariance = self._covariance.copy()
        loose._covariance[_POSE, _POSE] += _axes(*slip)
        return loose

    def drift(self, variance: float) -> None:
        """Adds doubt in where everything is, the remembered poses included, and none in how they lie to each other."""
        shift = np.zeros((len(self._covariance), 3))
        for key in None, *self._remembered:
            shift[self._slot(key)][:3] = np.eye(3)
        self._covariance = self._covariance + variance * shift @ shift.T

    def await_odometry(self) -> None:
        """A reading is missing: the next one's step will start from here."""
        self.remember(_LAST_READING, np.eye(4))

    @property
    def awaits_odometry(self) -> bool:
        return _LAST_READING in self._remembered

    def admits(self, map_from_camera: Pose, covariance: np.ndarray, base_from_camera: Pose) -> bool:
        prior = self.prior(base_from_camera)
        innovation = difference(map_from_camera, prior.map_from_camera)
        return bool(innovation @ np.linalg.solve(prior.covariance + covariance, innovation) < GATE)

    def update(self, map_from_camera: Pose, noise: np.ndarray, bias: np.ndarray, base_from_camera: Pose) -> None:
        """By a fix whose error has two covariances: `noise` is new in each frame, `bias` returns with the landmarks."""
        self._bias, self._renewal = self._bias + min(self._renewal, 1) * (bias - self._bias), 0.0
        variances, axes = np.linalg.eigh(self._bias)
        model = self._by_camera(base_from_camera)
        model[:, _MAP] = lasting = (axes * np.sqrt(variances)) @ axes.T
        innovation = difference(map_from_camera, self.map_from_base @ base_from_camera) - lasting @ self._mean[_MAP]
        spread = model @ self._covariance
        gain = np.linalg.solve(spread @ model.T + noise, spread).T
        self._correct(gain @ innovation, gain @ spread)
        self._offset = lasting @ self._mean[_MAP]
        self.forget(_LAST_READING)

    def updated_by_motion(
        self, keys: Sequence[Hashable], base_from_camera: Pose, rounds: Sequence[RelativeModel]
    ) -> "Filter":
        """A filter updated by how the camera has moved among remembered poses. Each round linearizes anew."""
        poses = np.array([*(self._remembered[key] for key in keys), self.map_from_base @ base_from_camera])
        each = np.zeros((len(poses), 6, len(self._covariance)))
        for rows, key in zip(each, keys, strict=False):
            rows[:, self._slot(key)] = np.eye(6)
        each[-1] = self._by_camera(base_from_camera)
        model = np.concatenate(each[1:] - [lever(poses[0], pose) for pose in poses[1:]] @ each[0])
        spread, step = model @ self._covariance, np.zeros(len(self._covariance))
        for linearize in rounds:
            information, gradient = linearize(np.array(list(map(advance, poses, each @ step))))
            gain = np.linalg.solve(np.eye(len(model)) + spread @ model.T @ information, spread).T
            step = gain @ (information @ model @ step - gradient)
        updated = copy(self)
        updated._correct(step, gain @ information @ spread)
        return updated

    def remember(self, key: Hashable, base_from_camera: Pose) -> None:
        model = np.concatenate([np.eye(len(self._covariance)), self._by_camera(base_from_camera)])
        self._covariance = model @ self._covariance @ model.T
        self._remembered = self._remembered | {key: self.map_from_base @ base_from_camera}

    def remembered(self, key: Hashable) -> Pose:
        return self._remembered[key]

    def forget(self, key: Hashable) -> None:
        if key in self._remembered:
            self._covariance = np.delete(np.delete(self._covariance, self._slot(key), 0), self._slot(key), 1)
            self._remembered = {other: pose for other, pose in self._remembered.items() if other != key}

    def _slot(self, key: Hashable) -> slice:
        """Of a remembered pose, or else of the present one."""
        start = _SIZE + 6 * list(self._remembered).index(key) if key in self._remembered else 0
        return slice(start, start + 6)

    def _by_camera(self, base_from_camera: Pose) -> np.ndarray:
        model = np.zeros((6, len(self._covariance)))
        model[:, _POSE] = lever(self.map_from_base, self.map_from_base @ base_from_camera)
        return model

    def _move(self, start: Pose, twist: np.ndarray, source: slice) -> tuple[np.ndarray, np.ndarray]:
        """Moves the mean. Returns the transition and its noise, as far as all motion shares them."""
        self.map_from_base = start @ advance(np.eye(4), twist)
        transition, noise = np.eye(len(self._covariance)), np.zeros_like(self._covariance)
        transition[_POSE] = 0
        transition[_POSE, source] = lever(start, self.map_from_base)
        travel = np.linalg.norm(twist.reshape(2, 3), axis=1) @ (1, 2)  # a radian changes the view as two metres do
        kept = np.exp(-travel / _MAP_LASTS)
        transition[_MAP] *= kept
        noise[_MAP, _MAP], noise[_WHEELS, _WHEELS] = (1 - kept**2) * np.eye(6), _ANY_WHEELS * travel / _WHEELS_LAST
        self._mean, self._offset = transition.diagonal()[:_SIZE] * self._mean, kept * self._offset
        return transition, noise

    def _correct(self, step: np.ndarray, shrinkage: np.ndarray) -> None:
        self.map_from_base, self._mean = advance(self.map_from_base, step[_POSE]), self._mean + step[:_SIZE]
        steps = step[_SIZE:].reshape(-1, 6)
        self._remembered = {
            key: advance(pose, s) for (key, pose), s in zip(self._remembered.items(), steps, strict=True)
        }
        self._covariance = self._covariance - (shrinkage + shrinkage.T) / 2


def _freedom(turn_axes: np.ndarray) -> np.ndarray:
    """(6, 6) factors on the odometry's noise. A turn about one axis moves the robot along the other two."""
    shares, axes = np.linalg.eigh(turn_axes)
    shares = np.maximum(shares, _FLATTEST**2) ** 0.5
    freedom = np.zeros((6, 6))
    freedom[:3, :3], freedom[3:, 3:] = axes * (1, 1, shares[1]), axes * shares
    return freedom


def _turned(pose: Pose) -> np.ndarray:
    """(6, 6): from a step in the pose's own frame to one in its parent's."""
    turned = np.zeros((6, 6))
    turned[:3, :3] = turned[3:, 3:] = pose[:3, :3]
    return turned
