"""Publishes a V4L2 device, or plays a bag, a video or a folder of images. Any camera driver can take its place."""

from collections.abc import Callable
from threading import Event, Thread

from duskloc.calibration import Calibration
from duskloc.config import Config
from duskloc.maps import Map
from duskloc.sequences import open_sequence
from duskloc.transforms import SECOND
from duskloc.types import Frame
from duskloc_ros.core.managed import Connect, ManagedNode
from duskloc_ros.core.wiring import IMAGE, INFO, Wiring
from duskloc_ros.frames.cameras import read_calibration
from duskloc_ros.frames.output import FrameOutput
from duskloc_ros.settings import CameraSettings, listed
from duskloc_ros.sources.device import capture
from duskloc_ros.sources.playback import Playback


class CameraNode(ManagedNode):
    name = "duskloc_camera"
    settings_model = CameraSettings
    sections = ("source.",)

    def load(self, settings: CameraSettings, config: Config, map_: Map | None) -> Connect:
        if settings.recording is None:
            calibration = read_calibration(config.source)
            return lambda wiring: self._film(wiring, settings, calibration)
        samples = open_sequence(settings.recording.expanduser(), config.source)

        def connect(wiring: Wiring) -> None:
            playback = Playback(wiring, settings, listed(config.source.image_topic))
            self._start(wiring, lambda stop: playback.play(samples, stop))

        return connect

    def _film(self, wiring: Wiring, settings: CameraSettings, calibration: Calibration | None) -> None:
        output = FrameOutput(wiring, IMAGE, INFO)

        def film(stop: Event) -> None:
            for image, age in capture(settings, wiring.health, stop):
                camera = calibration.camera_for(image.shape[1], image.shape[0]) if calibration else None
                if (stamp := wiring.now() - round(age * SECOND)) > 0:
                    output.publish(Frame(stamp, image, camera), settings.frame_id)
                    wiring.health.count("published", rate=True)

        self._start(wiring, film)

    def _start(self, wiring: Wiring, source: Callable[[Event], None]) -> None:
        """Runs `source` on a thread. When it ends by itself, so does the process."""
        stop = Event()

        def run() -> None:
            try:
                source(stop)
            except Exception as error:
                self.fail(error)
            if not stop.is_set():
                self.stop.set()

        thread = Thread(target=run, daemon=True)
        thread.start()
        wiring.callback(thread.join)
        wiring.callback(stop.set)


main = CameraNode.main
