"""From the cameras' topics to stamped, decoded, calibrated frames, handed to a worker newest first."""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import TypeAlias

from sensor_msgs.msg import CompressedImage, Image

from duskloc.config import Config
from duskloc.transforms import SECOND
from duskloc.types import Frame
from duskloc_ros.convert import Viewpoint, image_from, stamp_of
from duskloc_ros.core.newest import SILENCE, Newest
from duskloc_ros.core.wiring import Wiring
from duskloc_ros.frames.camera_info import CameraInfoInput
from duskloc_ros.frames.cameras import CameraSetup
from duskloc_ros.frames.image_topic import ImageTopic
from duskloc_ros.settings import StageSettings

Message: TypeAlias = Image | CompressedImage
Decode: TypeAlias = Callable[[], tuple[Frame, Viewpoint]]
OLDEST, EARLIEST = 2.0, -0.1  # seconds of image age beyond which the camera's clock is suspect


def take_frames(
    wiring: Wiring,
    settings: StageSettings,
    config: Config,
    cameras: list[CameraSetup],
    work: Callable[[Frame, Viewpoint], None],
) -> None:
    """Calls `work` on a thread of its own. Call this last, after making all that `work` uses."""
    inputs: list[_CameraInput] = []
    worker: Newest[Decode] = Newest(
        wiring, lambda decode: work(*decode()), lambda: "; ".join(one.images.explain_silence() for one in inputs)
    )
    inputs += (_CameraInput(wiring, settings, config, camera, worker) for camera in cameras)


class _CameraInput:
    def __init__(
        self, wiring: Wiring, settings: StageSettings, config: Config, camera: CameraSetup, worker: Newest[Decode]
    ) -> None:
        self._wiring, self._camera, self._worker = wiring, camera, worker
        self._health, self._time_offset = wiring.health.of(camera.name), round(settings.time_offset * SECOND)
        self._time_offset += camera.calibration.time_shift if camera.calibration else 0
        self._needs_calibration = config.localize.method == "geometry"
        self._previous: Message | None = None
        self._heard = monotonic()
        self._info = CameraInfoInput(wiring, camera.info_topic, camera.calibration)
        self.images = ImageTopic(wiring, camera, self._info, self._receive, settings.reliable_images)
        if camera.name:
            wiring.every(0.5, self._check_silence)

    def _check_silence(self) -> None:
        """One of several cameras is only a warning. The worker says when all are silent."""
        silent = monotonic() - self._heard > SILENCE and not self._worker.is_silent
        self._health.problem("silence", self.images.explain_silence() if silent else "")

    def _receive(self, message: Message) -> None:
        previous, self._previous, self._heard = self._previous, message, monotonic()
        stamp, now, name = stamp_of(message.header), self._wiring.now(), self._camera.name
        repeated = previous is not None and stamp_of(previous.header) == stamp
        if repeated and stamp and previous is not None and previous.data == message.data:
            return self._worker.reject("the same image arrived twice", name)
        fault = ""
        if repeated or not stamp:
            stamp, fault = now, f"image stamps are {'repeated' if stamp else 'zero'}, so arrival times are used"
        if stamp <= 0 or (stamp := stamp + self._time_offset) <= 0:
            return self._worker.reject("an image has no usable stamp, and there is no clock yet", name)
        if now:
            self._health.set(image_age_s=(age := (now - stamp) / SECOND))
            if not EARLIEST < age < OLDEST and not self._wiring.node.get_clock().ros_time_is_active:
                fault = "image stamps are far from this clock: synchronize clocks, or set time_offset or use_sim_time"
        self._health.problem("stamps", fault)
        self._worker.put(partial(self._decode, message, stamp), name)

    def _decode(self, message: Message, stamp: int) -> tuple[Frame, Viewpoint]:
        setup, image, calibration = self._camera, image_from(message), self._info.calibration()
        remedy = f"{self._info.missing}; calibrate the camera, or give source.calibration a file"
        self._health.problem("calibration", remedy if self._needs_calibration and not calibration else "", True)
        camera = calibration.camera_for(image.shape[1], image.shape[0], setup.rectified) if calibration else None
        offset = calibration.optical_from_camera(setup.rectified, setup.stereo_frame) if calibration else None
        return Frame(stamp, image, camera, setup.name), Viewpoint(setup.frame_id or message.header.frame_id, offset)
