"""The third stage alone: features in; poses and `map → odom` out. It alone needs the map."""

from collections import deque
from contextlib import ExitStack

import numpy as np
from duskloc_msgs.msg import Features
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from duskloc.config import Config
from duskloc.maps import Map
from duskloc_ros.convert import features_from, image_from, viewpoint_of
from duskloc_ros.core.managed import Connect, ManagedNode
from duskloc_ros.core.newest import work_on_stage
from duskloc_ros.core.wiring import ENHANCED_IMAGE, FEATURES, NEWEST, Wiring
from duskloc_ros.frames.robot_frames import RobotFrames
from duskloc_ros.poses.live_map import LiveMap
from duskloc_ros.poses.localization import Localization
from duskloc_ros.settings import StageSettings


class LocalizeNode(ManagedNode):
    name = "duskloc_localize"

    def load(self, settings: StageSettings, config: Config, map_: Map | None) -> Connect:
        live_map = LiveMap(map_, settings, config)

        def connect(wiring: Wiring) -> None:
            localize = Localization(wiring, settings, config, live_map, RobotFrames(wiring, settings, config))
            images = _ImagesToDrawOn(wiring, localize.views.matches)

            def work(message: Features) -> None:
                localize(features_from(message), viewpoint_of(message), images.of(message.header))

            work_on_stage(wiring, Features, FEATURES, "feature", work)

        return connect


class _ImagesToDrawOn:
    """The last few enhanced images, subscribed to only while somebody watches the matches."""

    def __init__(self, wiring: Wiring, matches: Publisher) -> None:
        self._node, self._matches = wiring.node, matches
        self._images: deque[Image] = deque(maxlen=8)
        self._subscription, self._watched = wiring.enter_context(ExitStack()), False
        wiring.every(1.0, self._follow)

    def of(self, header: Header) -> np.ndarray | None:
        return next((image_from(image) for image in tuple(self._images) if image.header == header), None)

    def _follow(self) -> None:
        watched = self._matches.get_subscription_count() > 0
        if watched and not self._watched:
            subscription = self._node.create_subscription(Image, ENHANCED_IMAGE, self._keep, NEWEST)
            self._subscription.callback(self._node.destroy_subscription, subscription)
        elif not watched:
            self._subscription.close()
            self._images.clear()
        self._watched = watched

    def _keep(self, image: Image) -> None:
        self._images.append(image)


main = LocalizeNode.main
