from dataclasses import fields

import numpy as np
import pytest
from duskloc_msgs.msg import Features as FeaturesMessage
from duskloc_msgs.msg import Frame as FrameMessage
from rclpy.serialization import deserialize_message, serialize_message

from duskloc import Camera, DusklocError, Features, Frame
from duskloc.geometry import planar_pose
from duskloc_ros.convert import Viewpoint, features_from, features_message, frame_from, frame_message, viewpoint_of

FISHEYE = Camera(640, 480, 300.1, 301.2, 320.3, 240.4, "equidistant", (0.01, -0.002, 0.0003, 0.00004))


def features(count, kind, camera):
    rng = np.random.default_rng(count)
    return Features(
        stamp=1_700_000_000_123_456_789,
        camera=camera,
        extractor="method:hash",
        place=rng.random(16, np.float32),
        keypoints=rng.random((count, 2), np.float32),
        descriptors=rng.integers(256, size=(count, 32)).astype(kind),
        pixel_size=1.1,
        clear_keypoints=3,
        camera_name="/rear/image",
        exposures=2.7,
        brightness=0.3,
        cues={"phash": rng.integers(256, size=8, dtype=np.uint8), "histogram": rng.random(4, np.float32)}
        if count
        else {},
        is_repeat=count == 5,
        followed_from=1_700_000_000_000_000_001,
        followed_rows=3 * np.arange(count),
    )


@pytest.mark.parametrize(
    "sent", [features(5, np.int8, FISHEYE), features(7, np.uint8, None), features(0, np.int8, None)]
)
def test_every_field_of_the_features_crosses_the_wire_unchanged(sent):
    wire = serialize_message(features_message(sent, Viewpoint("camera")))
    received = features_from(deserialize_message(wire, FeaturesMessage))
    for field in fields(Features):
        assert hasattr(FeaturesMessage, field.name) or field.name in ("stamp", "cues")
        np.testing.assert_equal(getattr(received, field.name), getattr(sent, field.name), field.name)
    assert received.descriptors.dtype == sent.descriptors.dtype


def test_features_with_too_few_descriptors_are_refused():
    message = features_message(features(5, np.int8, None), Viewpoint("camera"))
    message.descriptors = message.descriptors[:-1]
    with pytest.raises(DusklocError, match="one descriptor for each keypoint"):
        features_from(message)


def test_every_field_of_a_frame_crosses_the_wire_unchanged():
    image = np.random.default_rng(0).integers(2**16, size=(480, 640), dtype=np.uint16)
    sent, offset = Frame(1_700_000_000_123_456_789, image, FISHEYE, "/rear/image", 2.7), planar_pose(0.1, 0, 0.2)
    message = deserialize_message(serialize_message(frame_message(sent, Viewpoint("rear", offset))), FrameMessage)
    for field in fields(Frame):
        np.testing.assert_array_equal(getattr(frame_from(message), field.name), getattr(sent, field.name), field.name)
    assert viewpoint_of(message).frame_id == "rear" and np.allclose(viewpoint_of(message).optical_from_camera, offset)
