"""`map → odom` as an EKF has it. The EKF cannot broadcast that itself: it does not know when the robot is lost."""

from collections import deque

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data

from duskloc.errors import DusklocError
from duskloc.geometry import Pose, invert, separation
from duskloc.transforms import SECOND
from duskloc_ros.convert import pose_from, stamp_of
from duskloc_ros.core.wiring import Wiring
from duskloc_ros.frames.robot_frames import RobotFrames
from duskloc_ros.settings import StageSettings

STALE = SECOND // 2  # behind the odometry
AGREEMENT = 0.25, np.radians(5)


class Filter:
    def __init__(self, wiring: Wiring, settings: StageSettings, frames: RobotFrames) -> None:
        assert settings.filter_topic
        self._health, self._frames = wiring.health, frames
        self._ends = settings.global_frame_id, settings.base_frame_id
        self._topic = wiring.node.resolve_topic_name(settings.filter_topic)
        self._messages: deque[Odometry] = deque(maxlen=50)
        wiring.stream(Odometry, self._topic, lambda message: self._messages.append(message), qos_profile_sensor_data)

    def smooth(self, own: Pose) -> Pose:
        """The filter's `map_from_odom` while it agrees with our own. It starts at the origin, and trails a kidnap."""
        try:
            map_from_odom, fault = self._checked(own), ""
        except DusklocError as error:
            map_from_odom, fault = own, f"map → odom does not follow {self._topic}: {error}"
        self._health.problem("filter", fault)
        return map_from_odom

    def _checked(self, own: Pose) -> Pose:
        latest, messages = self._frames.odometry_stamp, self._messages.copy()  # another thread appends
        message = next((m for m in reversed(messages) if 0 <= latest - stamp_of(m.header) < STALE), None)
        if message is None or (odom_from_base := self._frames.odometry(stamp_of(message.header))) is None:
            raise DusklocError("it has no pose as recent as the odometry")
        if (message.header.frame_id.lstrip("/"), message.child_frame_id.lstrip("/")) != self._ends:
            raise DusklocError(f"it is not {' → '.join(self._ends)}")
        filtered, ours = pose_from(message.pose.pose), own @ odom_from_base
        ours[2, 3] = filtered[2, 3]  # a planar filter puts the base at zero height
        if np.greater(separation(filtered, ours), AGREEMENT).any():
            raise DusklocError("it is too far from the localizer's pose")
        return filtered @ invert(odom_from_base)
