"""A subscription to images that suits whatever publishes them, and says why when nothing arrives."""

from collections.abc import Callable

from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image

from duskloc_ros.core.wiring import NEWEST, Wiring
from duskloc_ros.frames.camera_info import CameraInfoInput
from duskloc_ros.frames.cameras import CameraSetup

KINDS = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
EVIDENCE = 6  # CameraInfo messages over which lost images are judged


class ImageTopic:
    """Starts with sensor-data QoS, which every publisher matches.

    Fast DDS's defaults lose most large images on such a subscription. That shows as CameraInfo arriving without
    them, and when the publisher is reliable, the subscription becomes reliable too.
    """

    def __init__(
        self,
        wiring: Wiring,
        camera: CameraSetup,
        info: CameraInfoInput,
        receive: Callable[[Image | CompressedImage], None],
        reliable: bool,
    ) -> None:
        self._wiring, self._node, self._info, self._deliver = wiring, wiring.node, info, receive
        self._topic, self._health = camera.topic, wiring.health.of(camera.name)
        self._images, self._infos_before = 0, 0
        self._subscription = wiring.enter_context(Wiring(wiring.node))
        self._subscribe(self._topic, Image, reliable)
        wiring.every(0.5, self._follow)

    def explain_silence(self) -> str:
        topic = self._choice[0]
        if self._node.count_publishers(topic):
            return (
                f"no image on {topic}, though it has a publisher: the camera has stopped, or large messages are lost "
                "(give the driver config/fastdds.xml)"
            )
        topics = self._node.get_topic_names_and_types()
        others = [name for name, kinds in topics if KINDS.keys() & kinds and "/duskloc/" not in name]
        if others := [name for name in others if self._node.count_publishers(name)]:
            return f"no image on {topic}: nothing publishes it; set image_topic to one of {', '.join(others)}"
        return f"no image on {topic}: nothing publishes it; is the camera driver running, in this ROS domain?"

    def _subscribe(self, topic: str, kind: type, reliable: bool) -> None:
        qos = NEWEST if reliable else qos_profile_sensor_data
        self._subscription.close()
        self._subscription.stream(kind, topic, self._receive, qos)
        self._choice = topic, kind, reliable
        self._health.set(topic=topic, qos="reliable" if reliable else "best effort")

    def _receive(self, message: Image | CompressedImage) -> None:
        self._images += 1
        self._deliver(message)

    def _follow(self) -> None:
        infos = self._info.received - self._infos_before
        losing = infos >= EVIDENCE and self._images <= infos * 2 / 3
        if infos >= EVIDENCE:
            self._images, self._infos_before = 0, self._info.received
        for topic in (self._topic, f"{self._topic}/compressed"):
            if publishers := [p for p in self._wiring.publishers_on(topic) if p.topic_type in KINDS]:
                offered = all(p.qos_profile.reliability == ReliabilityPolicy.RELIABLE for p in publishers)
                choice = topic, KINDS[publishers[0].topic_type], offered and (losing or self._choice[2])
                if choice != self._choice:
                    self._subscribe(*choice)
                return
