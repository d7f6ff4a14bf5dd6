"""ROS messages to duskloc's types and back."""

from array import array
from typing import Any, NamedTuple

import numpy as np
from builtin_interfaces.msg import Time
from duskloc_msgs.msg import Features as FeaturesMessage
from duskloc_msgs.msg import Frame as FrameMessage
from duskloc_msgs.msg import Status
from geometry_msgs.msg import Point, PoseWithCovariance, Quaternion, Transform, TransformStamped, Vector3
from geometry_msgs.msg import Pose as PoseMessage
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from duskloc.calibration import Calibration, camera_info_fields
from duskloc.camera import Camera
from duskloc.errors import DusklocError
from duskloc.files.images import decode_compressed, decode_raw, encoding_of
from duskloc.geometry import Pose, invert, move_covariance, pose_from_tum, tum_from_pose
from duskloc.maps.appearance import CUES
from duskloc.transforms import SECOND, tum_values
from duskloc.types import Estimate, Features, Frame

LEAST_VARIANCE = 1e-8  # filters read zero as "unknown" or divide by it


class Viewpoint(NamedTuple):
    """Where on the robot an image was taken from."""

    frame_id: str
    optical_from_camera: Pose | None = None  # None where the camera is that frame itself


def stamp_of(header: Header) -> int:
    return header.stamp.sec * SECOND + header.stamp.nanosec


def time_message(stamp: int) -> Time:
    return Time(sec=int(stamp) // SECOND, nanosec=int(stamp) % SECOND)


def make_header(stamp: int, frame_id: str) -> Header:
    return Header(stamp=time_message(stamp), frame_id=frame_id)


def packed(values: np.ndarray, code: str = "B") -> array:
    """rclpy takes an `array.array` whole, and checks anything else element by element."""
    result = array(code)
    result.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return result


def image_from(message: Image | CompressedImage) -> np.ndarray:
    if isinstance(message, CompressedImage):
        return decode_compressed(message.data, message.format)
    return decode_raw(message.data, message.height, message.width, message.step, message.encoding, message.is_bigendian)


def image_message(image: np.ndarray, header: Header) -> Image:
    height, width = image.shape[:2]
    encoding, step = encoding_of(image), image.nbytes // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=packed(image))


def camera_message(camera: Camera | None, header: Header) -> CameraInfo:
    return CameraInfo(header=header, **(camera_info_fields(camera) if camera else {}))


def _origin_fields(content: Frame | Features, viewpoint: Viewpoint, header: Header) -> dict[str, Any]:
    offset = viewpoint.optical_from_camera
    return {
        "camera": camera_message(content.camera, header),
        "offset": PoseMessage() if offset is None else pose_message(offset),
        "camera_name": content.camera_name,
        "exposures": float(content.exposures),
    }


def _origin_from(message: FrameMessage | FeaturesMessage) -> dict[str, Any]:
    calibration = Calibration.from_message(message.camera)
    camera = calibration.camera_for(message.camera.width, message.camera.height) if calibration else None
    return {"camera": camera, "camera_name": message.camera_name, "exposures": message.exposures}


def viewpoint_of(message: FrameMessage | FeaturesMessage) -> Viewpoint:
    header = message.image.header if isinstance(message, FrameMessage) else message.header
    return Viewpoint(header.frame_id, None if message.offset == PoseMessage() else pose_from(message.offset))


def frame_message(frame: Frame, viewpoint: Viewpoint) -> FrameMessage:
    header = make_header(frame.stamp, viewpoint.frame_id)
    return FrameMessage(image=image_message(frame.image, header), **_origin_fields(frame, viewpoint, header))


def frame_from(message: FrameMessage) -> Frame:
    return Frame(stamp_of(message.image.header), image_from(message.image), **_origin_from(message))


def features_message(features: Features, viewpoint: Viewpoint) -> FeaturesMessage:
    header = make_header(features.stamp, viewpoint.frame_id)
    return FeaturesMessage(
        header=header,
        **_origin_fields(features, viewpoint, header),
        extractor=features.extractor,
        place=packed(features.place.astype(np.float32), "f"),
        keypoints=packed(features.keypoints.astype(np.float32), "f"),
        descriptors=packed(features.descriptors),
        descriptor_length=features.descriptors.shape[1],
        binary=bool(features.descriptors.dtype == np.uint8),
        clear_keypoints=int(features.clear_keypoints),
        pixel_size=float(features.pixel_size),
        brightness=float(features.brightness),
        is_repeat=features.is_repeat,
        followed_from=int(features.followed_from),
        followed_rows=packed(features.followed_rows.astype(np.uint16), "H"),
        phash=packed(features.cues.get("phash", np.zeros(0, np.uint8))),
        histogram=packed(np.asarray(features.cues.get("histogram", ()), np.float32), "f"),
    )


def features_from(message: FeaturesMessage) -> Features:
    count = len(message.keypoints) // 2
    if (len(message.keypoints), len(message.descriptors)) != (2 * count, count * message.descriptor_length):
        raise DusklocError("a Features message does not have one descriptor for each keypoint")
    if message.followed_from and len(message.followed_rows) != count:
        raise DusklocError("a followed Features message does not have one row for each keypoint")
    descriptors = np.frombuffer(message.descriptors, np.uint8 if message.binary else np.int8)
    cues: dict[str, np.ndarray] = {name: np.frombuffer(getattr(message, name), kind) for name, kind in CUES.items()}
    return Features(
        stamp=stamp_of(message.header),
        **_origin_from(message),
        extractor=message.extractor,
        place=np.frombuffer(message.place, np.float32),
        keypoints=np.frombuffer(message.keypoints, np.float32).reshape(count, 2),
        descriptors=descriptors.reshape(count, message.descriptor_length),
        clear_keypoints=message.clear_keypoints,
        pixel_size=message.pixel_size,
        brightness=message.brightness,
        is_repeat=message.is_repeat,
        followed_from=message.followed_from,
        followed_rows=np.frombuffer(message.followed_rows, np.uint16),
        cues={name: cue for name, cue in cues.items() if len(cue)},
    )


def pose_from(message: PoseMessage | Transform) -> Pose:
    return pose_from_tum(tum_values(message))


def pose_message(pose: Pose) -> PoseMessage:
    x, y, z, qx, qy, qz, qw = tum_from_pose(pose).tolist()
    return PoseMessage(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def uncertain_pose_message(pose: Pose, covariance: np.ndarray) -> PoseWithCovariance:
    covariance = np.array(covariance, float)
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), LEAST_VARIANCE))
    return PoseWithCovariance(pose=pose_message(pose), covariance=covariance.ravel())


def transform_message(parent: str, child: str, stamp: int, parent_from_child: Pose) -> TransformStamped:
    x, y, z, qx, qy, qz, qw = tum_from_pose(parent_from_child).tolist()
    transform = Transform(translation=Vector3(x=x, y=y, z=z), rotation=Quaternion(x=qx, y=qy, z=qz, w=qw))
    return TransformStamped(header=make_header(stamp, parent), child_frame_id=child, transform=transform)


def moved_pose_message(pose: Pose, covariance: np.ndarray, body_from_camera: Pose | None) -> PoseWithCovariance:
    """From the camera's pose, that of a body which carries it."""
    if body_from_camera is None:
        return uncertain_pose_message(pose, covariance)
    body = pose @ invert(body_from_camera)
    return uncertain_pose_message(body, move_covariance(covariance, pose, body))


def status_message(estimate: Estimate, map_frame: str, viewpoint: Viewpoint) -> Status:
    header = make_header(estimate.stamp, map_frame)
    status = Status(header=header, state=estimate.state.value, reason=estimate.reason, keyframe=-1)
    if estimate.map_from_camera is not None and estimate.covariance is not None:
        status.has_pose = True
        status.camera = moved_pose_message(estimate.map_from_camera, estimate.covariance, viewpoint.optical_from_camera)
    if fix := estimate.fix:
        status.inliers, status.keyframe, status.is_keyframe_pose = fix.inliers, int(fix.keyframe), fix.is_keyframe_pose
    return status
