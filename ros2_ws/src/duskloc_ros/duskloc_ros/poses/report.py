"""What the localizer says of each image on its status topic, and of itself in the diagnostics."""

from time import monotonic

from duskloc_msgs.msg import Status

from duskloc.geometry import Pose
from duskloc.maps import Map
from duskloc.monitor import CalibrationMonitor
from duskloc.transforms import SECOND
from duskloc.types import Features, Fix
from duskloc_ros.core.wiring import STATUS, Wiring


class Report:
    def __init__(self, wiring: Wiring, map_: Map) -> None:
        self._wiring, self._health = wiring, wiring.health
        self._fixed: float | None = None
        self._publisher = wiring.publisher(Status, STATUS, 10)
        self.change_map(map_)
        self._health.set(state=Status.INITIALIZING, fix_age_s="never")
        wiring.every(1.0, self._review)

    def change_map(self, map_: Map) -> None:
        self._monitor = CalibrationMonitor(map_)

    def publish(self, status: Status, features: Features, fix: Fix | None, odom_from_camera: Pose | None) -> None:
        status.image_age = (now - features.stamp) / SECOND if (now := self._wiring.now()) else 0.0
        self._publisher.publish(status)
        if status.state == Status.TRACKING:
            self._fixed = monotonic()
        self._health.count("poses", int(status.has_pose), rate=True)
        self._health.set(
            state=status.state,
            reason=status.reason,
            inliers=status.inliers,
            exposures=float(features.exposures),
            pose_age_s=status.image_age,
        )
        if not features.followed_from:
            self._health.set(keypoints=len(features.keypoints), brightness=float(features.brightness))
        trouble = "" if status.state == Status.TRACKING else f"{status.state}: {status.reason}"
        self._health.problem("state", trouble, serious=status.state == Status.LOST)
        self._monitor(features, fix, odom_from_camera)

    def _review(self) -> None:
        if self._fixed is not None:
            self._health.set(fix_age_s=monotonic() - self._fixed)
        self._health.problem("residuals", "; ".join(self._monitor.warnings().values()))
