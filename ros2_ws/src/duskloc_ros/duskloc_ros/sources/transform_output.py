"""Publishes a sample's odometry and mounting on TF. Its truth, such as a recorded `map → odom`, is left out."""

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
        self._mounted = False

    def publish(self, sample: Sample) -> None:
        odom, base, camera = self._frames
        mounting, odometry = sample.base_from_camera, sample.odom_from_camera
        if mounting is not None and not self._mounted and base != camera:
            self._tf_static.publish(TFMessage(transforms=[transform_message(base, camera, sample.stamp, mounting)]))
            self._mounted = True
        if odometry is not None:
            child, pose = (camera, odometry) if mounting is None else (base, odometry @ invert(mounting))
            self._tf.publish(TFMessage(transforms=[transform_message(odom, child, sample.stamp, pose)]))
