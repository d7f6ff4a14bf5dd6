"""The first stage alone: camera images in, brightened images out."""

from duskloc.config import Config
from duskloc.enhance import make_enhancer
from duskloc.maps import Map
from duskloc.types import Frame
from duskloc_ros.core.managed import Connect, ManagedNode
from duskloc_ros.core.wiring import ENHANCED_IMAGE, ENHANCED_INFO, Wiring
from duskloc_ros.frames.input import FrameInput, read_calibration
from duskloc_ros.frames.output import FrameOutput
from duskloc_ros.settings import StageSettings


class EnhanceNode(ManagedNode):
    name = "duskloc_enhance"

    def load(self, settings: StageSettings, config: Config, map_: Map | None) -> Connect:
        enhance, calibration = make_enhancer(config), read_calibration(config)

        def connect(wiring: Wiring) -> None:
            output = FrameOutput(wiring, ENHANCED_IMAGE, ENHANCED_INFO)

            def work(frame: Frame, frame_id: str) -> None:
                output.publish(enhance(frame), frame_id)

            wiring.health.set(method=config.enhance.method)
            wiring.once_wanted(output.image, lambda: FrameInput(wiring, settings, config, calibration, work))

        return connect


main = EnhanceNode.main
