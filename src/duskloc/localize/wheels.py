"""How far one hypothesis trusts the wheels. They slip, and a robot can be pushed or carried."""

import numpy as np

from duskloc.localize.filter import Filter
from duskloc.localize.odometry import Motion
from duskloc.transforms import SECOND

SLIPPED = 0.07, np.radians(3)  # metres and radians by which the camera overrules the wheels
SLIP, USUAL_SLIP = 0.7, 0.14  # of a step: when the wheels spin or the robot is pushed, and on any floor
SLIP_LASTS = SECOND // 2
_USUAL_SPEED = np.array([0.5, 0.5])  # metres and radians a second
_UNCHECKED = 0.25  # metres or radians that the wheels may tell before the camera looks back


class Wheels:
    def __init__(self) -> None:
        self.is_slipping = False  # they were wrong when the camera last checked them, or have been suspect since
        self._stamp, self._stepped = 0, -SECOND
        self._step: np.ndarray | None = None  # metres and radians that the camera has yet to check, if they gave any
        self._put_off = np.zeros(2)
        self._slipped: tuple[int, np.ndarray] | None = None  # when they were last found wrong, and how far

    @property
    def gave_step(self) -> bool:
        return self._step is not None

    @property
    def gave_step_lately(self) -> bool:
        return self._stamp - self._stepped < SECOND

    @property
    def slipped_lately(self) -> bool:
        return self.slipped_within(5 * SECOND)

    def predict(self, filter_: Filter, motion: Motion) -> Filter:
        """By the wheels or, if they gave no step that can be believed, by the velocity."""
        put_off, self._put_off, self._stamp, self._step = self._put_off, np.zeros(2), motion.stamp, None
        if motion.step is None or not (motion.was_read or filter_.awaits_odometry):
            if motion.was_read and not motion.is_read:
                filter_.await_odometry()
            filter_.glide(motion.seconds)
            return filter_
        speed, self._stepped = filter_.speed, motion.stamp
        filter_.follow(motion.step, motion.step_seconds, motion.turn_axes)
        self.is_slipping |= motion.is_suspect
        self._step = put_off + abs(motion.step_seconds) * np.max([speed, filter_.speed, _USUAL_SPEED], 0)
        return filter_.loosened(self._slipped[1]) if self._slipped and self.slipped_within(SLIP_LASTS) else filter_

    def put_off_check(self) -> bool:
        """Adds this step to the next. False if that would leave too much unchecked."""
        if self._step is None or self._step.max() >= _UNCHECKED:
            return False
        self._put_off = self._step
        return True

    def slip(self, share: float) -> np.ndarray:
        return np.zeros(2) if self._step is None else share * self._step

    def slipped_within(self, span: int) -> bool:
        return self._slipped is not None and self._stamp - self._slipped[0] < span

    def slips_on(self, innovation: np.ndarray) -> bool:
        """A filter that has been loosened for one slip would admit the next unnoticed."""
        return self.is_slipping and self.slipped_lately and bool((innovation > SLIPPED).any())

    def distrust(self, filter_: Filter, innovation: np.ndarray) -> Filter:
        self._slipped, self.is_slipping = (self._stamp, innovation), self.gave_step
        return filter_.loosened(innovation)
