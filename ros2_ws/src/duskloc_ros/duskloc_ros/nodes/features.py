"""The second stage alone: enhanced images in, features out."""

from duskloc_msgs.msg import Features

from duskloc.config import Config
from duskloc.features import Extractor
from duskloc.maps import Map
from duskloc.types import Frame
from duskloc_ros.convert import features_message
from duskloc_ros.core.managed import Connect, ManagedNode
from duskloc_ros.core.wiring import ENHANCED_IMAGE, FEATURES, NEWEST, Wiring
from duskloc_ros.frames.input import FrameInput
from duskloc_ros.settings import StageSettings


class FeaturesNode(ManagedNode):
    name = "duskloc_features"

    def load(self, settings: StageSettings, config: Config, map_: Map | None) -> Connect:
        extract = Extractor(config)
        # The enhancement node has already applied the camera's settings: its calibration, frame and time offset.
        upstream = StageSettings(image_topic=ENHANCED_IMAGE, reliable_images=True)

        def connect(wiring: Wiring) -> None:
            publisher = wiring.publisher(Features, FEATURES, NEWEST)

            def work(frame: Frame, frame_id: str) -> None:
                features = extract(frame)
                publisher.publish(features_message(features, frame_id))
                wiring.health.set(keypoints=len(features.keypoints), brightness=float(features.brightness))

            wiring.health.set(extractor=extract.identity)
            wiring.once_wanted(publisher, lambda: FrameInput(wiring, upstream, config, None, work))

        return connect


main = FeaturesNode.main
