"""Poses to start from: a message from RViz, the parameters, the last estimate, or the file that the last run saved."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from duskloc.errors import DusklocError
from duskloc.geometry import Pose, invert, move_covariance, planar_pose, pose_from_tum, separation, tum_from_pose
from duskloc.transforms import SECOND
from duskloc.types import Estimate
from duskloc_ros.convert import pose_from, stamp_of
from duskloc_ros.core.wiring import Wiring
from duskloc_ros.settings import InitialPose, StageSettings

# RViz gives variances for x, y and yaw only. An axis without one gets these, in metres and radians.
UNSTATED = np.array([0.1, 0.1, 0.05, 0.02, 0.02, 0.05]) ** 2
SLIP = np.array([[0.05, 0.0], [0.02, 0.05]])  # the odometry's error in metres and radians, for each metre and radian
SPEED = np.array([0.5, 0.5])  # metres and radians a second, that a robot with no odometry may have moved at
SAVE_PERIOD = 2.0  # seconds


@dataclass(frozen=True, eq=False)
class Hint:
    pose: Pose  # in the map
    covariance: np.ndarray
    of_base: bool  # otherwise of the camera
    stamp: int | None = None  # when it held; None is now
    odometry: Pose | None = None  # of the same body, at that stamp

    @classmethod
    def of(cls, estimate: Estimate, odom_from_camera: Pose | None, base_from_camera: Pose | None) -> "Hint | None":
        if (camera := estimate.map_from_camera) is None or estimate.covariance is None:
            return None
        camera_from_body = np.eye(4) if base_from_camera is None else invert(base_from_camera)
        pose, odometry = (
            camera @ camera_from_body,
            None if odom_from_camera is None else odom_from_camera @ camera_from_body,
        )
        covariance = move_covariance(estimate.covariance, camera, pose)
        return cls(pose, covariance, base_from_camera is not None, estimate.stamp, odometry)

    def for_camera(
        self, stamp: int, odom_from_camera: Pose | None, base_from_camera: Pose | None
    ) -> tuple[Pose, np.ndarray] | None:
        """Carried on to that moment. None while the mounting that it needs is unknown."""
        body_from_camera = base_from_camera if self.of_base else np.eye(4)
        if body_from_camera is None:
            return None
        pose, doubt = self.pose, np.zeros(2)  # metres and radians
        if self.odometry is not None and odom_from_camera is not None:
            pose = pose @ invert(self.odometry) @ odom_from_camera @ invert(body_from_camera)
            doubt = SLIP @ separation(self.pose, pose)
        elif self.stamp is not None:
            doubt = SPEED * abs(stamp - self.stamp) / SECOND
        map_from_camera = pose @ body_from_camera
        covariance = move_covariance(self.covariance, self.pose, map_from_camera)
        return map_from_camera, covariance + np.diag(np.repeat(doubt, 3) ** 2)


def hint_from_message(message: PoseWithCovarianceStamped, map_frame: str) -> Hint:
    if message.header.frame_id.lstrip("/") != map_frame:
        raise DusklocError(f"it is in the frame {message.header.frame_id!r}, not {map_frame!r}")
    pose, covariance = pose_from(message.pose.pose), np.array(message.pose.covariance).reshape(6, 6)
    # BasicNavigator sends this while it waits, when its script has set no pose. It would put the robot at the origin.
    if not stamp_of(message.header) and not covariance.any() and (pose == np.eye(4)).all():
        raise DusklocError("it is an empty message; to mean the origin, give it a stamp or a covariance")
    if not np.isfinite(covariance).all():
        raise DusklocError("its covariance holds NaN or infinity")
    covariance = (covariance + covariance.T) / 2 + np.diag(UNSTATED * (covariance.diagonal() == 0))
    if np.linalg.eigvalsh(covariance)[0] < -1e-12:
        raise DusklocError("its covariance is not positive definite")
    return Hint(pose, covariance, of_base=True)


def hint_from_parameters(initial: InitialPose) -> Hint:
    pose = planar_pose(initial.x, initial.y, initial.yaw)
    pose[2, 3] = initial.z
    return Hint(pose, np.diag(UNSTATED), of_base=True)


class SavedPose:
    """The last pose on disk, with the map that it belongs to."""

    def __init__(self, wiring: Wiring, settings: StageSettings) -> None:
        home = Path(os.environ.get("ROS_HOME") or "~/.ros") / "duskloc" / wiring.node.get_namespace().strip("/")
        self._path = (settings.saved_pose_file or home / "pose.json").expanduser()
        self._health = wiring.health
        self._unsaved: tuple[Hint, str] | None = None
        wiring.every(SAVE_PERIOD, self._save)
        wiring.callback(self._save)

    def load(self, map_identity: str) -> Hint | None:
        try:
            saved = json.loads(self._path.read_bytes())
            pose, of_base = pose_from_tum(saved["pose"]).reshape(4, 4), saved["of"] == "base"
            fits = saved["map"] == map_identity and np.isfinite(pose).all()
        except (OSError, ValueError, LookupError, TypeError):  # it is only a hint, and the next save replaces it
            return None
        # The robot may have been pushed while it was off, so this says where to look and not where it is.
        return Hint(pose, np.diag([0.5, 0.5, 0.1, 0.1, 0.1, 0.3]) ** 2, of_base) if fits else None

    def keep(self, last: Hint, map_identity: str) -> None:
        self._unsaved = last, map_identity

    def _save(self) -> None:
        unsaved, self._unsaved = self._unsaved, None
        if unsaved is None:
            return
        last, identity = unsaved
        saved = {"map": identity, "of": "base" if last.of_base else "camera", "pose": tum_from_pose(last.pose).tolist()}
        partial = Path(f"{self._path}.partial")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(json.dumps(saved))
            partial.replace(self._path)
            self._health.problem("saved pose", "")
        except OSError as error:
            self._health.problem("saved pose", f"cannot save the pose in {self._path}: {error.strerror}")
