"""Publishes a camera's frames as Image and CameraInfo."""

from sensor_msgs.msg import CameraInfo, Image

from duskloc.types import Frame
from duskloc_ros.convert import camera_message, image_message, make_header
from duskloc_ros.core.wiring import NEWEST, Wiring


class FrameOutput:
    def __init__(self, wiring: Wiring, image_topic: str, info_topic: str) -> None:
        self._info = wiring.publisher(CameraInfo, info_topic, NEWEST)
        self.image = wiring.publisher(Image, image_topic, NEWEST)

    @property
    def wanted(self) -> bool:
        return self.image.get_subscription_count() > 0

    def publish(self, frame: Frame, frame_id: str) -> None:
        """Costs nothing when nobody subscribes."""
        header = make_header(frame.stamp, frame_id)
        if self._info.get_subscription_count():
            self._info.publish(camera_message(frame.camera, header))
        if self.wanted:
            self.image.publish(image_message(frame.image, header))
