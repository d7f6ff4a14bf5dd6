"""The first stage alone: camera images in, brightened frames out."""

from duskloc_msgs.msg import Frame as FrameMessage

from duskloc.config import Config
from duskloc.enhance import Enhancer
from duskloc.maps import Map
from duskloc.types import Frame
from duskloc_ros.convert import Viewpoint, frame_message
from duskloc_ros.core.managed import Connect, ManagedNode
from duskloc_ros.core.wiring import ENHANCED_FRAME, NEWEST_OF_EACH, Wiring
from duskloc_ros.frames.cameras import read_cameras
from duskloc_ros.frames.enhancement import Enhancement
from duskloc_ros.frames.input import take_frames
from duskloc_ros.frames.robot_frames import RobotFrames
from duskloc_ros.settings import StageSettings


class EnhanceNode(ManagedNode):
    name = "duskloc_enhance"

    def load(self, settings: StageSettings, config: Config, map_: Map | None) -> Connect:
        enhancer, cameras = Enhancer(config), read_cameras(self, settings, config)

        def connect(wiring: Wiring) -> None:
            enhance = Enhancement(wiring, settings, enhancer, RobotFrames(wiring, settings, config))
            publisher = wiring.publisher(FrameMessage, ENHANCED_FRAME, NEWEST_OF_EACH)

            def work(frame: Frame, viewpoint: Viewpoint) -> None:
                enhanced = enhance(frame, viewpoint)
                if publisher.get_subscription_count():
                    publisher.publish(frame_message(enhanced, viewpoint))
                enhance.show(frame, enhanced, viewpoint)

            wiring.health.set(method=config.enhance.method)
            wiring.once_wanted(
                lambda: take_frames(wiring, settings, config, cameras, work), publisher, enhance.output.image
            )

        return connect


main = EnhanceNode.main
