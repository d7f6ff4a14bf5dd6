"""Publishes a sample's odometry and mounting on TF. Its truth, such as a recorded `map → odom`, is left out."""

from geometry_msgs.msg import TransformStamped
from tf2_msgs.msg import TFMessage

from duskloc.geometry import invert
from duskloc.types import Sample
from duskloc_ros.convert import transform_message
from duskloc_ros.core.wiring import LATCHED, TF, Wiring
from duskloc_ros.settings import CameraSettings


class TransformOutput:
    def __init__(self, wiring: Wiring, settings: CameraSettings) -> None:
        self._frames = settings.odom_frame_id, settings.base_frame_id, settings.frame_id
        self._tf = wiring.publisher(TFMessage, "/tf", TF)
        self._tf_static = wiring.publisher(TFMessage, "/tf_static", LATCHED)
        self._mountings: dict[str, TransformStamped] = {}

    def publish(self, sample: Sample, frame_id: str = "") -> None:
        odom, base, camera = *self._frames[:2], frame_id or self._frames[2]
        mounting, odometry = sample.base_from_camera, sample.odom_from_camera
        if mounting is not None and camera not in self._mountings and base != camera:
            self._mountings[camera] = transform_message(base, camera, sample.stamp, mounting)
            self._tf_static.publish(TFMessage(transforms=list(self._mountings.values())))
        if odometry is not None:
            child, pose = (camera, odometry) if mounting is None else (base, odometry @ invert(mounting))
            self._tf.publish(TFMessage(transforms=[transform_message(odom, child, sample.stamp, pose)]))
