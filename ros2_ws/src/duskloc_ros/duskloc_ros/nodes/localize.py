"""The third stage alone: features in; poses and `map → odom` out. It alone needs the map."""

from collections import deque
from contextlib import ExitStack

import numpy as np
from duskloc_msgs.msg import Features
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image

from duskloc.config import Config
from duskloc.localize import Localizer
from duskloc.maps import Map
from duskloc_ros.convert import features_from, image_from, stamp_of
from duskloc_ros.core.managed import Connect, ManagedNode
from duskloc_ros.core.newest import Newest
from duskloc_ros.core.wiring import ENHANCED_IMAGE, FEATURES, NEWEST, Wiring
from duskloc_ros.poses.localization import Localization, require_map
from duskloc_ros.settings import StageSettings


class LocalizeNode(ManagedNode):
    name = "duskloc_localize"

    def load(self, settings: StageSettings, config: Config, map_: Map | None) -> Connect:
        known = require_map(map_)
        localizer = Localizer(known, config)

        def connect(wiring: Wiring) -> None:
            localize = Localization(wiring, settings, config, known, localizer)
            images = _ImagesToDrawOn(wiring, localize.views.matches)

            def work(message: Features) -> None:
                known.require(message.extractor)
                features = features_from(message)
                localize(features, message.header.frame_id, images.at(features.stamp))

            worker = Newest(wiring, work, self._explain_silence)
            wiring.subscribe(Features, FEATURES, worker.put, NEWEST)

        return connect

    def _explain_silence(self) -> str:
        topic = self.resolve_topic_name(FEATURES)
        if self.count_publishers(topic):
            return f"no features on {topic}: the feature node gets no images, or the link to it is down"
        return f"no features on {topic}: the feature node is not running, or the link to it is down"


class _ImagesToDrawOn:
    """The last few enhanced images, subscribed to only while somebody watches the matches."""

    def __init__(self, wiring: Wiring, matches: Publisher) -> None:
        self._node, self._matches = wiring.node, matches
        self._images: deque[Image] = deque(maxlen=8)
        self._subscription, self._watched = wiring.enter_context(ExitStack()), False
        wiring.every(1.0, self._follow)

    def at(self, stamp: int) -> np.ndarray | None:
        return next((image_from(image) for image in tuple(self._images) if stamp_of(image.header) == stamp), None)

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
