"""From a camera's topics to stamped, decoded, calibrated frames, handed to a worker newest first."""

from collections.abc import Callable
from typing import TypeAlias

from sensor_msgs.msg import CompressedImage, Image

from duskloc.calibration import Calibration, is_rectified
from duskloc.config import Config
from duskloc.transforms import SECOND
from duskloc.types import Frame
from duskloc_ros.convert import image_from, stamp_of
from duskloc_ros.core.newest import Newest
from duskloc_ros.core.wiring import Wiring
from duskloc_ros.frames.camera_info import CameraInfoInput
from duskloc_ros.frames.image_topic import ImageTopic
from duskloc_ros.settings import StageSettings

Message: TypeAlias = Image | CompressedImage
OLDEST, EARLIEST = 2.0, -0.1  # seconds of image age beyond which the camera's clock is suspect


def read_calibration(config: Config) -> Calibration | None:
    source = config.source
    return Calibration.from_file(source.calibration.expanduser(), source.camera) if source.calibration else None


class FrameInput:
    """Calls `work(frame, optical frame id)` on its own thread. Make it last, after all that `work` uses."""

    def __init__(
        self,
        wiring: Wiring,
        settings: StageSettings,
        config: Config,
        calibration: Calibration | None,
        work: Callable[[Frame, str], None],
    ) -> None:
        self._wiring, self._settings, self._work = wiring, settings, work
        self._needs_calibration = config.localize.method == "geometry"
        self._previous: Message | None = None
        topic = wiring.node.resolve_topic_name(settings.image_topic)
        parent, slash, _ = topic.removesuffix("/compressed").rpartition("/")
        info_topic = settings.camera_info_topic or f"{parent}{slash}camera_info"
        rectified = config.source.rectified
        rectified = is_rectified(topic) if rectified is None else rectified
        self._info = CameraInfoInput(wiring, info_topic, calibration, rectified)
        images = ImageTopic(wiring, topic, self._info, self._receive, settings.reliable_images)
        self._worker = Newest(wiring, self._process, images.explain_silence)

    def _receive(self, message: Message) -> None:
        previous, self._previous = self._previous, message
        stamp, now = stamp_of(message.header), self._wiring.now()
        repeated = previous is not None and stamp_of(previous.header) == stamp
        if repeated and stamp and previous is not None and previous.data == message.data:
            return self._worker.reject("the same image arrived twice")
        fault = ""
        if repeated or not stamp:
            stamp, fault = now, f"image stamps are {'repeated' if stamp else 'zero'}, so arrival times are used"
        if stamp <= 0 or (stamp := stamp + round(self._settings.time_offset * SECOND)) <= 0:
            return self._worker.reject("an image has no usable stamp, and there is no clock yet")
        if now:
            self._wiring.health.set(image_age_s=(age := (now - stamp) / SECOND))
            if not EARLIEST < age < OLDEST and not self._wiring.node.get_clock().ros_time_is_active:
                fault = "image stamps are far from this clock: synchronize clocks, or set time_offset or use_sim_time"
        self._wiring.health.problem("stamps", fault)
        self._worker.put((message, stamp))

    def _process(self, item: tuple[Message, int]) -> None:
        message, stamp = item
        image = image_from(message)
        camera = self._info.camera_for(image.shape[1], image.shape[0])
        remedy = f"{self._info.missing}; calibrate the camera, or give source.calibration a file"
        self._wiring.health.problem("calibration", remedy if self._needs_calibration and not camera else "", True)
        self._work(Frame(stamp, image, camera), self._settings.camera_frame_id or message.header.frame_id)
