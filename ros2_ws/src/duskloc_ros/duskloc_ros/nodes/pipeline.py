"""All three stages in one process, which spares two copies of each image."""

from duskloc.config import Config
from duskloc.maps import Map
from duskloc.pipeline import Pipeline
from duskloc.types import Frame
from duskloc_ros.core.managed import Connect, ManagedNode
from duskloc_ros.core.wiring import ENHANCED_IMAGE, ENHANCED_INFO, Wiring
from duskloc_ros.frames.input import FrameInput, read_calibration
from duskloc_ros.frames.output import FrameOutput
from duskloc_ros.poses.localization import Localization, require_map
from duskloc_ros.settings import StageSettings


class PipelineNode(ManagedNode):
    name = "duskloc"

    def load(self, settings: StageSettings, config: Config, map_: Map | None) -> Connect:
        known = require_map(map_)
        pipeline, calibration = Pipeline(known, config), read_calibration(config)

        def connect(wiring: Wiring) -> None:
            enhanced = FrameOutput(wiring, ENHANCED_IMAGE, ENHANCED_INFO)
            localize = Localization(wiring, settings, config, known, pipeline.localize)

            # Stage by stage, so that the odometry has until the features are found to reach the image's stamp.
            def work(frame: Frame, frame_id: str) -> None:
                frame = pipeline.enhance(frame)
                localize(pipeline.extract(frame), frame_id, frame.image)
                enhanced.publish(frame, frame_id)

            wiring.health.set(extractor=pipeline.extract.identity)
            FrameInput(wiring, settings, config, calibration, work)

        return connect


main = PipelineNode.main
