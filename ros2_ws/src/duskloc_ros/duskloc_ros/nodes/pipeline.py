"""All three stages in one process, which spares two copies of each image."""

from duskloc.config import Config
from duskloc.enhance import Enhancer
from duskloc.features import Extractor
from duskloc.features.follow import Follower
from duskloc.maps import Map
from duskloc.types import Frame
from duskloc_ros.convert import Viewpoint
from duskloc_ros.core.managed import Connect, ManagedNode
from duskloc_ros.core.wiring import Wiring
from duskloc_ros.frames.cameras import read_cameras
from duskloc_ros.frames.enhancement import Enhancement
from duskloc_ros.frames.input import take_frames
from duskloc_ros.frames.robot_frames import RobotFrames
from duskloc_ros.poses.live_map import LiveMap
from duskloc_ros.poses.localization import Localization
from duskloc_ros.settings import StageSettings


class PipelineNode(ManagedNode):
    name = "duskloc"

    def load(self, settings: StageSettings, config: Config, map_: Map | None) -> Connect:
        live_map, cameras = LiveMap(map_, settings, config), read_cameras(self, settings, config)
        enhancer, extract = Enhancer(config), Extractor(config)
        live_map.newest.map.require(extract.identity)

        def connect(wiring: Wiring) -> None:
            frames = RobotFrames(wiring, settings, config)
            enhance = Enhancement(wiring, settings, enhancer, frames)
            follow = Follower(extract, config)
            localize = Localization(wiring, settings, config, live_map, frames)

            # Stage by stage, so that the odometry has until the features are found to reach the image's stamp.
            def work(frame: Frame, viewpoint: Viewpoint) -> None:
                enhanced = enhance(frame, viewpoint)
                localize(follow(enhanced), viewpoint, enhanced.image)
                enhance.show(frame, enhanced, viewpoint)

            wiring.health.set(extractor=extract.identity)
            take_frames(wiring, settings, config, cameras, work)

        return connect


main = PipelineNode.main
