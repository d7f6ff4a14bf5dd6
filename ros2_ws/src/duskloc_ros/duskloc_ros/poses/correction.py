"""`map → odom`: set from the odometry at an image's stamp, and republished on a timer that inference cannot block."""

from tf2_msgs.msg import TFMessage

from duskloc.geometry import Pose, separation
from duskloc.transforms import SECOND
from duskloc_ros.convert import transform_message
from duskloc_ros.core.wiring import TF, Wiring
from duskloc_ros.frames.robot_frames import RobotFrames
from duskloc_ros.settings import StageSettings


class Correction:
    def __init__(self, wiring: Wiring, settings: StageSettings, frames: RobotFrames) -> None:
        self._wiring, self._settings, self._frames = wiring, settings, frames
        self._held: tuple[Pose, Pose | None, int] | None = None  # with the odometry and the time when it was set
        self._published = 0
        if settings.tf_broadcast:
            self._publisher = wiring.publisher(TFMessage, "/tf", TF)
            wiring.every(1 / settings.tf_rate, self._publish)

    def set(self, map_from_odom: Pose) -> None:
        self._held = map_from_odom, self._frames.latest_odometry(), self._wiring.now()
        self._wiring.health.problem("blind", "")

    def clear(self) -> None:
        self._held = None

    def _publish(self) -> None:
        settings, held, now = self._settings, self._held, self._wiring.now()
        if held is None or now in (0, self._published):  # no clock yet, or a paused one
            return
        if self._is_blind(*held[1:], now):
            self._wiring.health.problem("blind", "map → odom has stopped: the robot may have moved with no image", True)
            self._held = None
            return
        stamp = now + round(settings.transform_tolerance * SECOND)
        edge = transform_message(settings.global_frame_id, settings.odom_frame_id, stamp, held[0])
        self._publisher.publish(TFMessage(transforms=[edge]))
        self._published = now

    def _is_blind(self, then: Pose | None, since: int, now: int) -> bool:
        """The localizer decides how long to coast only while it gets images. This is the limit when it gets none."""
        if now - since < SECOND:
            return False
        if self._settings.odom_frame_id == self._settings.base_frame_id:
            return True
        latest = self._frames.latest_odometry()
        if then is None or latest is None:
            return False
        return bool(separation(then, latest)[0] > self._settings.blind_distance)
