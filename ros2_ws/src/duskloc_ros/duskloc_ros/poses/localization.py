"""The localizer on a robot: odometry and hints in; poses, status and `map → odom` out."""

from collections import deque
from time import monotonic

import numpy as np
from duskloc_msgs.msg import Status
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.msg import State as LifecycleState
from lifecycle_msgs.srv import GetState
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.publisher import Publisher
from std_srvs.srv import Empty

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import Pose, invert, move_covariance
from duskloc.localize import Localizer
from duskloc.maps import Map
from duskloc.transforms import SECOND
from duskloc.types import Estimate, Features, State
from duskloc_ros.convert import make_header, status_message, uncertain_pose_message
from duskloc_ros.core.wiring import LATCHED, STATUS, Wiring
from duskloc_ros.frames.robot_frames import RobotFrames
from duskloc_ros.poses.correction import Correction
from duskloc_ros.poses.initial_pose import Hint, SavedPose, hint_from_message, hint_from_parameters
from duskloc_ros.poses.views import Views
from duskloc_ros.settings import StageSettings

SEEK = 5  # seconds by which /clock must jump ahead for it to count as a seek
RESET = None  # among the requests, beside hints


def require_map(map_: Map | None) -> Map:
    if map_ is None:
        raise DusklocError("the parameter `map` must name a map's folder; `duskloc map build` makes one")
    return map_


def _answer_active(request: GetState.Request, response: GetState.Response) -> GetState.Response:
    response.current_state = LifecycleState(id=LifecycleState.PRIMARY_STATE_ACTIVE, label="active")
    return response


class Localization:
    """Called on the worker's thread, which alone touches the localizer. The executor leaves it requests."""

    def __init__(
        self, wiring: Wiring, settings: StageSettings, config: Config, map_: Map, localizer: Localizer
    ) -> None:
        self._wiring, self._health, self._settings, self._localizer = wiring, wiring.health, settings, localizer
        self._tracking = config.localize.mode == "track"
        self._frames = RobotFrames(wiring, settings)
        self._correction = Correction(wiring, settings, self._frames)
        self.views = Views(wiring, settings.global_frame_id, map_)
        self._saved = SavedPose(wiring, settings, map_) if settings.save_pose else None
        self._requests: deque[Hint | None] = deque([RESET])
        self._hint: Hint | None = None
        if settings.set_initial_pose:
            self._requests.append(hint_from_parameters(settings.initial_pose))
        elif self._saved and (hint := self._saved.load()):
            self._requests.append(hint)
            self._health.set(initial_pose="restored from the last run")
        self._fixed: float | None = None
        self._corrected = "", 0  # by which camera, and at what stamp

        self._pose = wiring.publisher(PoseWithCovarianceStamped, "duskloc/pose", LATCHED)
        self._fix = wiring.publisher(PoseWithCovarianceStamped, "duskloc/fix", 10)
        self._camera_pose = wiring.publisher(PoseWithCovarianceStamped, "duskloc/camera_pose", 10)
        self._status = wiring.publisher(Status, STATUS, 10)
        wiring.subscribe(PoseWithCovarianceStamped, "initialpose", self._receive_pose, 10)
        wiring.service(Empty, "reinitialize_global_localization", self._reinitialize)
        if settings.answer_as_amcl:
            wiring.service(GetState, "amcl/get_state", _answer_active)
        wiring.every(0.5, self._report_fix_age)
        self._watch_clock()
        self._health.set(state=State.INITIALIZING.value, fix_age_s="never", map=map_.folder)

    def __call__(self, features: Features, camera_frame: str, image: np.ndarray | None) -> None:
        odom_from_camera, base_from_camera = self._frames.at(camera_frame, features.stamp)
        self._serve_requests(base_from_camera)
        estimate = self._localizer(features, odom_from_camera, base_from_camera)
        if not self._requests:  # otherwise it has been disowned while it was worked out
            self._correct(estimate, features.camera_name, odom_from_camera, base_from_camera)
            self._publish_poses(estimate, base_from_camera)
        self._report(features, estimate)
        self.views.show(features, estimate, base_from_camera, image)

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

    def _publish_poses(self, estimate: Estimate, base_from_camera: Pose | None) -> None:
        header = make_header(estimate.stamp, self._settings.global_frame_id)

        def publish(publisher: Publisher, camera: Pose, covariance: np.ndarray, mounting: Pose | None) -> None:
            if mounting is not None:
                pose = camera @ invert(mounting)
                uncertain = uncertain_pose_message(pose, move_covariance(covariance, camera, pose))
                publisher.publish(PoseWithCovarianceStamped(header=header, pose=uncertain))

        if estimate.map_from_camera is None or estimate.covariance is None:
            return
        publish(self._pose, estimate.map_from_camera, estimate.covariance, base_from_camera)
        if estimate.fix and self._fix.get_subscription_count():
            publish(self._fix, estimate.fix.map_from_camera, estimate.fix.covariance, base_from_camera)
        if self._camera_pose.get_subscription_count():
            publish(self._camera_pose, estimate.map_from_camera, estimate.covariance, np.eye(4))
        if self._saved:
            self._saved.keep(estimate.map_from_camera)

    def _report(self, features: Features, estimate: Estimate) -> None:
        status = status_message(estimate, self._settings.global_frame_id)
        status.image_age = (now - estimate.stamp) / SECOND if (now := self._wiring.now()) else 0.0
        self._status.publish(status)
        if estimate.state == State.TRACKING:
            self._fixed = monotonic()
        self._health.count("poses", int(status.has_pose), rate=True)
        self._health.set(
            state=status.state,
            reason=status.reason,
            inliers=status.inliers,
            keypoints=len(features.keypoints),
            brightness=float(features.brightness),
            pose_age_s=status.image_age,
        )
        trouble = "" if estimate.state == State.TRACKING else f"{status.state}: {status.reason}"
        self._health.problem("state", trouble, serious=estimate.state == State.LOST)

    def _report_fix_age(self) -> None:
        if self._fixed is not None:
            self._health.set(fix_age_s=monotonic() - self._fixed)

    def _serve_requests(self, base_from_camera: Pose | None) -> None:
        while self._requests:
            self._hint = self._requests.popleft()
            if self._hint is RESET:
                self._localizer.reset()
                self._correction.clear()
        if self._hint and (prior := self._hint.for_camera(base_from_camera)):
            self._localizer.set_pose(*prior)
            self._hint = None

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
        self._requests.append(RESET)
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
