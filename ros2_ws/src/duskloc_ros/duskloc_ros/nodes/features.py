"""The second stage alone: enhanced frames in, features out."""

from duskloc_msgs.msg import Features, Frame

from duskloc.config import Config
from duskloc.features import Extractor
from duskloc.features.follow import Follower
from duskloc.maps import Map
from duskloc_ros.convert import features_message, frame_from, viewpoint_of
from duskloc_ros.core.managed import Connect, ManagedNode
from duskloc_ros.core.newest import work_on_stage
from duskloc_ros.core.wiring import ENHANCED_FRAME, FEATURES, NEWEST_OF_EACH, Wiring
from duskloc_ros.settings import StageSettings


class FeaturesNode(ManagedNode):
    name = "duskloc_features"

    def load(self, settings: StageSettings, config: Config, map_: Map | None) -> Connect:
        extract = Extractor(config)

        def connect(wiring: Wiring) -> None:
            publisher = wiring.publisher(Features, FEATURES, NEWEST_OF_EACH)
            follow = Follower(extract, config)

            def work(message: Frame) -> None:
                features = follow(frame_from(message))
                publisher.publish(features_message(features, viewpoint_of(message)))
                if not features.followed_from:
                    wiring.health.set(keypoints=len(features.keypoints), brightness=float(features.brightness))

            wiring.health.set(extractor=extract.identity)
            wiring.once_wanted(lambda: work_on_stage(wiring, Frame, ENHANCED_FRAME, "enhancement", work), publisher)

        return connect


main = FeaturesNode.main
