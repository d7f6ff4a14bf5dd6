"""The localizer on a robot: odometry and hints in; poses, status and `map → odom` out."""

from collections import deque
from threading import Lock

import numpy as np
from duskloc_msgs.msg import Status
from geometry_msgs.msg import PoseWithCovariance, PoseWithCovarianceStamped
from lifecycle_msgs.msg import State as LifecycleState
from lifecycle_msgs.srv import GetState
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.publisher import Publisher
from std_srvs.srv import Empty

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import Pose, invert
from duskloc.transforms import SECOND
from duskloc.types import Estimate, Features, Fix
from duskloc_ros.convert import Viewpoint, moved_pose_message, status_message, uncertain_pose_message
from duskloc_ros.core.wiring import LATCHED, Wiring
from duskloc_ros.frames.robot_frames import RobotFrames
from duskloc_ros.poses.correction import Correction
from duskloc_ros.poses.initial_pose import Hint, SavedPose, hint_from_message, hint_from_parameters
from duskloc_ros.poses.live_map import LiveMap
from duskloc_ros.poses.report import Report
from duskloc_ros.poses.views import Views
from duskloc_ros.settings import StageSettings

SEEK = 5  # seconds by which /clock must jump ahead for it to count as a seek
RESET = None  # among the requests, beside hints


def _answer_active(request: GetState.Request, response: GetState.Response) -> GetState.Response:
    response.current_state = LifecycleState(id=LifecycleState.PRIMARY_STATE_ACTIVE, label="active")
    return response


class Localization:
    """Called on the worker's thread, which alone touches the localizer. The executor leaves it requests."""

    def __init__(
        self, wiring: Wiring, settings: StageSettings, config: Config, live_map: LiveMap, frames: RobotFrames
    ) -> None:
        self._wiring, self._health, self._settings, self._frames = wiring, wiring.health, settings, frames
        self._live_map, self._version = live_map, live_map.newest
        self._tracking = config.localize.mode == "track"
        self._correction = Correction(wiring, settings, frames)
        self.views = Views(wiring, settings.global_frame_id, self._version.map)
        self._saved = SavedPose(wiring, settings) if settings.save_pose else None
        self._last: Hint | None = self._first_hint()
        self._requests: deque[Hint | None] = deque([RESET, self._last])
        self._hint: Hint | None = None
        self._deciding = Lock()
        self._corrected = "", 0  # by which camera, and at what stamp

        self._pose = wiring.publisher(PoseWithCovarianceStamped, "duskloc/pose", LATCHED)
        self._fix = wiring.publisher(PoseWithCovarianceStamped, "duskloc/fix", 10)
        self._camera_pose = wiring.publisher(PoseWithCovarianceStamped, "duskloc/camera_pose", 10)
        self._report = Report(wiring, self._version.map)
        wiring.subscribe(PoseWithCovarianceStamped, "initialpose", self._receive_pose, 10)
        wiring.service(Empty, "reinitialize_global_localization", self._reinitialize)
        if settings.answer_as_amcl:
            wiring.service(GetState, "amcl/get_state", _answer_active)
        self._watch_clock()
        wiring.callback(self._hand_over)
        live_map.watch(wiring, self._reset)

    def __call__(self, features: Features, viewpoint: Viewpoint, image: np.ndarray | None) -> None:
        odom_from_camera, base_from_camera = self._frames.at(viewpoint, features.stamp)
        self._serve_requests()
        localizer = self._version.localizer
        if self._hint and (prior := self._hint.for_camera(features.stamp, odom_from_camera, base_from_camera)):
            localizer.set_pose(*prior)
            self._hint = None
        estimate = localizer(features, odom_from_camera, base_from_camera)
        status = status_message(estimate, self._settings.global_frame_id, viewpoint)
        status.camera_name = features.camera_name
        with self._deciding:
            if not self._requests:  # otherwise it has been disowned while it was worked out
                self._last = Hint.of(estimate, odom_from_camera, base_from_camera)
                self._correct(estimate, features.camera_name, odom_from_camera, base_from_camera)
                if self._last:
                    self._publish_poses(self._last, estimate.fix, status, base_from_camera)
        self._report.publish(status, features, estimate.fix, odom_from_camera)
        self.views.show(features, estimate, base_from_camera, image)

    def _first_hint(self) -> Hint | None:
        """After a change of parameters the robot is where it last was, and no longer at its initial pose."""
        settings, memory = self._settings, self._wiring.memory
        if settings.set_initial_pose and memory.get("initial pose") != settings.initial_pose:
            return hint_from_parameters(settings.initial_pose)
        if memory.get("frames") == self._frames_in_use() and memory["last pose"]:
            return memory["last pose"]
        if self._saved and (hint := self._saved.load(self._version.map.identity)):
            self._health.set(initial_pose="restored from the last run")
            return hint
        return None

    def _hand_over(self) -> None:
        settings, memory = self._settings, self._wiring.memory
        memory["initial pose"] = settings.initial_pose if settings.set_initial_pose else None
        memory["frames"], memory["last pose"] = self._frames_in_use(), self._last

    def _frames_in_use(self) -> tuple[str | None, ...]:
        settings = self._settings
        return self._version.map.identity, settings.odom_frame_id, settings.base_frame_id, settings.odom_topic

    def _correct(self, estimate: Estimate, camera: str, odom_from_camera: Pose | None, mounting: Pose | None) -> None:
        if self._settings.odom_frame_id == self._settings.base_frame_id:
            odom_from_camera = mounting
        if estimate.map_from_camera is None or (estimate.fix and estimate.fix.is_keyframe_pose):
            # Taken alone, one camera's blank wall says nothing against the pose that another has just given.
            by, stamp = self._corrected
            if self._tracking or by == camera or abs(estimate.stamp - stamp) > SECOND:
                self._correction.clear()
        elif odom_from_camera is not None:
            self._correction.set(estimate.map_from_camera @ invert(odom_from_camera))
            self._corrected = camera, estimate.stamp

    def _publish_poses(self, last: Hint, fix: Fix | None, status: Status, mounting: Pose | None) -> None:
        def publish(publisher: Publisher, pose: PoseWithCovariance) -> None:
            publisher.publish(PoseWithCovarianceStamped(header=status.header, pose=pose))

        if mounting is not None:
            publish(self._pose, uncertain_pose_message(last.pose, last.covariance))
            if fix and self._fix.get_subscription_count():
                publish(self._fix, moved_pose_message(fix.map_from_camera, fix.covariance, mounting))
        if self._camera_pose.get_subscription_count() and not status.camera_name:  # it cannot say which of several
            publish(self._camera_pose, status.camera)
        if self._saved:
            self._saved.keep(last, self._version.map.identity)

    def _serve_requests(self) -> None:
        if (newest := self._live_map.newest) is not self._version:
            if newest.map.identity == self._version.map.identity:
                self._hint = self._hint or self._last
            else:
                self._requests.append(RESET)
            self._version = newest
            self.views.change_map(newest.map)
            self._report.change_map(newest.map)
        while self._requests:
            self._hint = self._requests.popleft()
            if self._hint is RESET:
                self._version.localizer.reset()
                self._correction.clear()

    def _receive_pose(self, message: PoseWithCovarianceStamped) -> None:
        try:
            self._requests.append(hint_from_message(message, self._settings.global_frame_id))
        except DusklocError as error:
            self._health.set(initial_pose=f"refused: {error}")
            self._wiring.node.get_logger().warning(f"initialpose refused: {error}")
        else:
            self._health.set(initial_pose="accepted")

    def _reinitialize(self, request: Empty.Request, response: Empty.Response) -> Empty.Response:
        self._reset()
        return response

    def _reset(self) -> None:
        with self._deciding:
            self._requests.append(RESET)
            self._last = None
            self._correction.clear()
        self._health.count("resets")

    def _watch_clock(self) -> None:
        before = 0

        def remember() -> None:
            nonlocal before
            before = self._wiring.now()

        def jumped(_: object) -> None:
            if self._wiring.now() < before:
                self._frames.forget_motion()
            if before:  # the first /clock is a jump too
                self._reset()

        back, ahead = Duration(nanoseconds=-1), Duration(seconds=SEEK)
        threshold = JumpThreshold(min_forward=ahead, min_backward=back, on_clock_change=False)
        clock = self._wiring.node.get_clock()
        handle = clock.create_jump_callback(threshold, pre_callback=remember, post_callback=jumped)
        self._wiring.callback(handle.unregister)
