"""`map → odom`, while the pose can be trusted, and the lock that says when it cannot.

It is set from the odometry at an image's stamp, and republished on a timer that inference cannot block.
"""

from dataclasses import dataclass, field
from threading import RLock

import numpy as np
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from duskloc.geometry import Pose, separation
from duskloc.transforms import SECOND
from duskloc_ros.convert import transform_message
from duskloc_ros.core.wiring import LATCHED, TF, Wiring
from duskloc_ros.frames.robot_frames import RobotFrames
from duskloc_ros.poses.filter import Filter
from duskloc_ros.settings import StageSettings

HEARTBEAT = 0.1  # seconds between the lock's messages: twist_mux also locks when they stop
BLIND_TURN = np.radians(90)  # wheels that are 4% off in a turn are then 3.6° off
JITTER = 0.05, np.radians(3)  # smaller steps are not summed, or noise would move a robot that stands


@dataclass
class _Held:
    map_from_odom: Pose
    since: int
    odometry_stamp: int
    odometry: Pose | None = None  # where `travel` ends
    travel: np.ndarray = field(default_factory=lambda: np.zeros(2))  # metres and radians with no image


class Correction:
    def __init__(self, wiring: Wiring, settings: StageSettings, frames: RobotFrames) -> None:
        self._wiring, self._settings, self._frames = wiring, settings, frames
        self._held: _Held | None = None
        self._changing = RLock()  # the worker sets and clears; the executor publishes
        self._published = 0
        self._filter = Filter(wiring, settings, frames) if settings.filter_topic else None
        self._lock = wiring.publisher(Bool, "duskloc/lock", LATCHED)
        wiring.callback(self.clear)
        wiring.every(HEARTBEAT, self._beat)
        if settings.tf_broadcast:
            self._tf = wiring.publisher(TFMessage, "/tf", TF)
            wiring.every(1 / settings.tf_rate, self._broadcast)

    def set(self, map_from_odom: Pose) -> None:
        self._hold(_Held(map_from_odom, self._wiring.now(), self._frames.odometry_stamp))
        self._wiring.health.problem("blind", "")

    def clear(self) -> None:
        self._hold(None)

    def _hold(self, held: _Held | None) -> None:
        with self._changing:
            before, self._held = self._held, held
            if (before is None) != (held is None):
                self._lock.publish(Bool(data=held is None))

    def _beat(self) -> None:
        with self._changing:
            if self._held and self._is_blind(self._held):
                stopped = "map → odom has stopped: the robot may have moved with no image"
                self._wiring.health.problem("blind", stopped, serious=True)
                self._held = None
            self._lock.publish(Bool(data=self._held is None))

    def _broadcast(self) -> None:
        settings, now = self._settings, self._wiring.now()
        with self._changing:
            if self._held is None or now in (0, self._published):  # no clock yet, or a paused one
                return
            own = self._held.map_from_odom
            stamp = now + round(settings.transform_tolerance * SECOND)
            map_from_odom = self._filter.smooth(own) if self._filter else own
            edge = transform_message(settings.global_frame_id, settings.odom_frame_id, stamp, map_from_odom)
            self._tf.publish(TFMessage(transforms=[edge]))
            self._published = now

    def _is_blind(self, held: _Held) -> bool:
        """The localizer decides how long to coast only while it gets images. This is the limit when it gets none."""
        if self._wiring.now() - held.since < SECOND:
            return False
        if self._settings.odom_frame_id == self._settings.base_frame_id:
            return True
        if (latest := self._frames.odometry()) is None:
            return False
        if held.odometry is None:
            then = self._frames.odometry(held.odometry_stamp)
            held.odometry = latest if then is None else then
        if np.greater(step := separation(held.odometry, latest), JITTER).any():
            held.travel, held.odometry = held.travel + step, latest
        return bool((held.travel > (self._settings.blind_distance, BLIND_TURN)).any())
