"""Steps of the odometry, checked for what a robot can do."""

from dataclasses import dataclass, field

import numpy as np

from duskloc.geometry import Pose, difference, invert

# Metres, then radians. A step may differ from what the last velocity foretells by a jolt, and by an acceleration.
_JOLT, _ACCELERATION = np.array([0.08, np.radians(8)]), np.array([3.0, 10.0])
_GRIP, _WAVER = 0.6, 0.1  # m/s² that wheels can pull, and m/s by which their readings vary
_JITTER = 0.03  # metres: at camera rate, uneven stamps make smaller differences between steps


@dataclass(frozen=True, eq=False)
class Motion:
    stamp: int
    seconds: float  # since the last frame; negative if that was a later one of another camera
    step: Pose | None = None  # of the base since the last reading, unless this one is missing or beyond belief
    step_seconds: float = 0.0
    was_read: bool = False  # at the last frame
    is_read: bool = False
    turn_axes: np.ndarray = field(default_factory=lambda: np.eye(3))  # how much it turns about each; the most is 1
    is_suspect: bool = False  # a moving robot's wheels have spun up or stopped dead, as when they lose the floor


class Odometry:
    def __init__(self) -> None:
        self._stamp: int | None = None
        self._reading: tuple[int, Pose] | None = None
        self._velocities: list[np.ndarray] = []  # the last one, and the last that was believed
        self._turns = 1e-3 * np.eye(3)  # the scatter of its turns, each weighted by its inverse size

    def __call__(self, stamp: int, odom_from_base: Pose | None) -> Motion:
        last, self._stamp = self._stamp, stamp
        seconds = 0.0 if last is None else (stamp - last) / 1e9
        before, was_read = self._reading, self._reading is not None and self._reading[0] == last
        if odom_from_base is None or not np.isfinite(odom_from_base).all():
            return Motion(stamp, seconds, was_read=was_read)
        self._reading = stamp, odom_from_base
        if before is None:
            return Motion(stamp, seconds, is_read=True)
        step, step_seconds = invert(before[1]) @ odom_from_base, (stamp - before[0]) / 1e9
        twist = difference(step, np.eye(4))
        speed = np.linalg.norm(self._velocities[0][:3]) if self._velocities else 0.0
        gain = np.linalg.norm(twist[:3]) / max(abs(step_seconds), 0.005) - speed
        is_sudden = abs(gain) > _WAVER + _GRIP * abs(step_seconds) and abs(gain * step_seconds) > _JITTER
        is_suspect = bool(is_sudden and speed > _WAVER and (gain > 0 or speed + gain < _WAVER / 2))
        if not self._is_possible(twist, step_seconds):
            return Motion(stamp, seconds, was_read=was_read, is_read=True)
        self._turns = self._turns + np.outer(twist[3:], twist[3:]) / (np.linalg.norm(twist[3:]) + 1e-9)
        turn_axes = self._turns / np.linalg.eigvalsh(self._turns)[-1]
        return Motion(stamp, seconds, step, step_seconds, was_read, True, turn_axes, is_suspect)

    def _is_possible(self, twist: np.ndarray, seconds: float) -> bool:
        """A velocity that two steps agree on is possible too, or one jump would discredit all that follows."""
        surprises = (np.linalg.norm((twist - each * seconds).reshape(2, 3), axis=1) for each in self._velocities)
        most = _JOLT + _ACCELERATION * seconds**2
        is_possible = not self._velocities or any((surprise < most).all() for surprise in surprises)
        if abs(seconds) > 0.005:
            self._velocities = [twist / seconds] + ([] if is_possible else self._velocities[-1:])
        return is_possible
