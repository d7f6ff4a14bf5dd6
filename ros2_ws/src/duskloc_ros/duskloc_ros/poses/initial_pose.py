"""Poses to start from: a message from RViz, the parameters, or the file that the last run saved."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from duskloc.errors import DusklocError
from duskloc.geometry import Pose, move_covariance, planar_pose, pose_from_tum, tum_from_pose
from duskloc.maps import Map
from duskloc_ros.convert import pose_from, stamp_of
from duskloc_ros.core.wiring import Wiring
from duskloc_ros.settings import InitialPose, StageSettings

# RViz gives variances for x, y and yaw only. An axis without one gets these, in metres and radians.
UNSTATED = np.array([0.1, 0.1, 0.05, 0.02, 0.02, 0.05]) ** 2
SAVE_PERIOD = 2.0  # seconds


@dataclass(frozen=True, eq=False)
class Hint:
    pose: Pose  # in the map
    covariance: np.ndarray
    of_base: bool  # otherwise of the camera

    def for_camera(self, base_from_camera: Pose | None) -> tuple[Pose, np.ndarray] | None:
        """None while the mounting that it needs is unknown."""
        if not self.of_base:
            return self.pose, self.covariance
        if base_from_camera is None:
            return None
        map_from_camera = self.pose @ base_from_camera
        return map_from_camera, move_covariance(self.covariance, self.pose, map_from_camera)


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
    """The camera's last pose on disk, with the map that it belongs to."""

    def __init__(self, wiring: Wiring, settings: StageSettings, map_: Map) -> None:
        home = Path(os.environ.get("ROS_HOME") or "~/.ros") / "duskloc" / wiring.node.get_namespace().strip("/")
        self._path = (settings.saved_pose_file or home / "pose.json").expanduser()
        # `map add` keeps the first keyframe and the frame. A map made anew in the same folder has another frame.
        self._map = f"{map_.folder and map_.folder.resolve()}@{map_.survey.stamps[0]}"
        self._health = wiring.health
        self._unsaved: Pose | None = None
        wiring.every(SAVE_PERIOD, self._save)
        wiring.callback(self._save)

    def load(self) -> Hint | None:
        try:
            saved = json.loads(self._path.read_bytes())
            pose = pose_from_tum(saved["map_from_camera"]).reshape(4, 4)
            fits = saved["map"] == self._map and np.isfinite(pose).all()
        except (OSError, ValueError, LookupError, TypeError):  # it is only a hint, and the next save replaces it
            return None
        # The robot may have been pushed while it was off, so this says where to look and not where it is.
        return Hint(pose, np.diag([0.5, 0.5, 0.1, 0.1, 0.1, 0.3]) ** 2, of_base=False) if fits else None

    def keep(self, map_from_camera: Pose) -> None:
        self._unsaved = map_from_camera

    def _save(self) -> None:
        pose, self._unsaved = self._unsaved, None
        if pose is None:
            return
        partial = self._path.with_name(f"{self._path.name}.partial")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(json.dumps({"map": self._map, "map_from_camera": tum_from_pose(pose).tolist()}))
            partial.replace(self._path)
            self._health.problem("saved pose", "")
        except OSError as error:
            self._health.problem("saved pose", f"cannot save the pose in {self._path}: {error.strerror}")
