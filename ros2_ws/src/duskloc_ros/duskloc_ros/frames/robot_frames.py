"""Where a camera is on the robot and in the odometry's frame, at any recent stamp."""

from contextlib import suppress
from threading import Condition
from time import monotonic

import numpy as np
from geometry_msgs.msg import Pose as PoseMessage
from geometry_msgs.msg import Transform
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import Pose
from duskloc.sequences.poses import mounting_pose
from duskloc.transforms import SECOND, RobotTree, tum_values
from duskloc_ros.convert import Viewpoint, stamp_of
from duskloc_ros.core.wiring import TF, TF_STATIC, Wiring
from duskloc_ros.settings import StageSettings

HISTORY = 3000  # poses an edge: 3 s of the fastest odometry
ALIVE = 5.0  # seconds after its last message during which odometry is worth waiting for


class RobotFrames:
    def __init__(self, wiring: Wiring, settings: StageSettings, config: Config) -> None:
        self._health, self._settings = wiring.health, settings
        self._changed = Condition()
        self._tree = RobotTree(settings.global_frame_id, settings.odom_frame_id, HISTORY)
        self._cameras: set[str] = set()
        self._mounting = mounting_pose(config.source.mounting) if config.source.mounting else None  # in place of TF's
        self.odometry_stamp, self._odometry_heard = 0, -ALIVE
        wiring.subscribe(TFMessage, "/tf_static", lambda message: self._receive(message, static=True), TF_STATIC)
        wiring.stream(TFMessage, "/tf", lambda message: self._receive(message, static=False), TF)
        if settings.odom_topic:
            wiring.stream(Odometry, settings.odom_topic, self._receive_odometry, qos_profile_sensor_data)

    def at(self, viewpoint: Viewpoint, stamp: int) -> tuple[Pose | None, Pose | None]:
        """`odom_from_camera` and `base_from_camera`. What is missing is None, and is named in the diagnostics."""
        odom, base = self._settings.odom_frame_id, self._settings.base_frame_id
        camera = base if self._mounting is not None else viewpoint.frame_id.lstrip("/")
        with self._changed:
            if camera not in self._cameras:  # its first image may have overtaken the first transforms
                self._cameras.add(camera)
                self._changed.wait_for(lambda: odom in self._tree.ancestors(camera), self._settings.odom_timeout)
            if monotonic() - self._odometry_heard < ALIVE:
                self._changed.wait_for(lambda: self.odometry_stamp >= stamp, self._settings.odom_timeout)
            mounting = self._look_up(base, camera, stamp, "only the camera's pose is published")
            odometry = None if odom == base else self._look_up(odom, camera, stamp, "no odometry, so no map → odom")
        offset = np.eye(4) if viewpoint.optical_from_camera is None else viewpoint.optical_from_camera
        offset = offset if self._mounting is None else self._mounting @ offset
        return None if odometry is None else odometry @ offset, None if mounting is None else mounting @ offset

    def odometry(self, stamp: int | None = None) -> Pose | None:
        """`odom_from_base`; by default, as last heard."""
        odom, base = self._settings.odom_frame_id, self._settings.base_frame_id
        with self._changed, suppress(DusklocError):
            return self._tree.lookup(odom, base, stamp or self.odometry_stamp)
        return None

    def forget_motion(self) -> None:
        with self._changed:
            self._tree.clear()
            self.odometry_stamp = 0

    def _look_up(self, frame: str, camera: str, stamp: int, consequence: str) -> Pose | None:
        try:
            if not camera:
                raise DusklocError("the images name no frame (set camera_frame_id)")
            pose, fault = self._tree.lookup(frame, camera, stamp), ""
        except DusklocError as error:
            pose, fault = None, f"{error}: {consequence}"
        self._health.problem(f"{frame} → {camera}", fault)
        return pose

    def _receive(self, message: TFMessage, static: bool) -> None:
        for edge in message.transforms:
            if not (self._settings.odom_topic and edge.header.frame_id.lstrip("/") == self._settings.odom_frame_id):
                self._add(edge.header, edge.child_frame_id, edge.transform, static)

    def _receive_odometry(self, message: Odometry) -> None:
        self._add(message.header, message.child_frame_id or self._settings.base_frame_id, message.pose.pose, False)

    def _add(self, header: Header, child: str, message: Transform | PoseMessage, static: bool) -> None:
        parent, child, stamp = header.frame_id.lstrip("/"), child.lstrip("/"), stamp_of(header)
        if not self._tree.accepts(parent, child) or not (static or self._matters(child)):
            return
        is_odometry = parent == self._settings.odom_frame_id and not static
        with self._changed:
            if is_odometry and stamp < self.odometry_stamp - SECOND:  # a bag that loops without /clock
                self.forget_motion()
            try:
                self._tree.add_values(parent, child, stamp, tum_values(message), static)
            except DusklocError as error:
                self._health.set(bad_transform=f"{parent} → {child}: {error}")
                return
            if is_odometry:
                self.odometry_stamp, self._odometry_heard = max(stamp, self.odometry_stamp), monotonic()
            self._changed.notify()

    def _matters(self, child: str) -> bool:
        """Whether a camera or the base hangs from it. Wheels and arms are most of a robot's TF."""
        ends = *self._cameras, self._settings.base_frame_id
        return not self._cameras or any(child in self._tree.ancestors(end) for end in ends)
