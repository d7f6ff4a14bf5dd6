"""Writes samples as a bag, the way a robot that runs SLAM would record them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime

from duskloc.calibration import camera_info_fields
from duskloc.errors import DusklocError, as_path
from duskloc.files.images import encoding_of
from duskloc.geometry import BODY_FROM_OPTICAL, Pose, invert, tum_from_pose
from duskloc.sequences.bag_file import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, TF_TYPES, message_types
from duskloc.types import Sample

Storage = Literal["mcap", "sqlite3", "ros1"]
CAMERA_FRAME = "camera_optical"
_UNSET = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _UNSET,
    _UNSET,
    QosLiveliness.AUTOMATIC,
    _UNSET,
    False,
)


def write_bag(
    path: str | Path,
    samples: Iterable[Sample],
    storage: Storage | None = None,
    compressed: Literal["", "png", "jpg"] = "",
) -> None:
    """By default ROS 1 for a path that ends in `.bag`, and otherwise a rosbag2 folder with MCAP.

    Truth becomes `map → odom`, or `map → base_link` without odometry. With no mounting, the base is at the camera.
    """
    with BagWriter(as_path(path), storage) as bag:
        for number, sample in enumerate(samples):
            stamp, frame = sample.stamp, sample.frame
            mounting = BODY_FROM_OPTICAL if sample.base_from_camera is None else sample.base_from_camera
            if number == 0:
                bag.write_transform("/tf_static", stamp, "base_link", CAMERA_FRAME, mounting)
            below, below_from_camera = "base_link", mounting
            for parent, parent_from_camera in ("odom", sample.odom_from_camera), ("map", sample.map_from_camera):
                if parent_from_camera is not None:
                    bag.write_transform("/tf", stamp, parent, below, parent_from_camera @ invert(below_from_camera))
                    below, below_from_camera = parent, parent_from_camera
            if frame is None:
                continue
            if frame.camera is not None:
                bag.write("/camera/camera_info", CAMERA_INFO, stamp, camera_info_fields(frame.camera))
            if compressed:
                fields = {"format": compressed, "data": cv2.imencode(f".{compressed}", frame.image)[1].ravel()}
                bag.write("/camera/image_raw/compressed", COMPRESSED_IMAGE, stamp, fields)
            else:
                bag.write_image("/camera/image_raw", stamp, frame.image, encoding_of(frame.image))
            if sample.depth is not None:
                bag.write_image("/camera/depth/image_raw", stamp, sample.depth.astype(np.float32), "32FC1")


class BagWriter:
    """Takes messages as nested dictionaries, in which what is left out is zero."""

    def __init__(self, path: Path, storage: Storage | None = None) -> None:
        if path.exists():
            raise DusklocError(f"{path} exists; choose another name")
        storage = storage or ("ros1" if path.suffix == ".bag" else "mcap")
        self._is_ros1 = storage == "ros1"
        self._types = message_types(self._is_ros1)
        self._connections: dict[str, Any] = {}
        self.writer: Any = (
            rosbag1.Writer(path)
            if self._is_ros1
            else rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        )

    def __enter__(self) -> "BagWriter":
        self.writer.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.writer.close()

    def write(self, topic: str, kind: str, stamp: int, fields: dict[str, Any], frame: str = CAMERA_FRAME) -> None:
        if topic not in self._connections:
            latched = {"latching": 1} if self._is_ros1 else {"offered_qos_profiles": [_LATCHED]}
            options = latched if topic.endswith("_static") else {}
            self._connections[topic] = self.writer.add_connection(topic, kind, typestore=self._types, **options)
        serialize = self._types.serialize_ros1 if self._is_ros1 else self._types.serialize_cdr
        message = self._build(kind, {"header": _header(stamp, frame), **fields})
        self.writer.write(self._connections[topic], stamp, serialize(message, kind))

    def write_image(self, topic: str, stamp: int, image: np.ndarray, encoding: str, frame: str = CAMERA_FRAME) -> None:
        data = np.ascontiguousarray(image).ravel().view(np.uint8)
        size = {"height": image.shape[0], "width": image.shape[1], "step": len(data) // len(image)}
        self.write(topic, IMAGE, stamp, {**size, "encoding": encoding, "data": data}, frame)

    def write_transform(self, topic: str, stamp: int, parent: str, child: str, parent_from_child: Pose) -> None:
        transform = dict(zip(("translation", "rotation"), pose_fields(parent_from_child).values(), strict=True))
        stamped = {"header": _header(stamp, parent), "child_frame_id": child, "transform": transform}
        self.write(topic, TF_TYPES[0], stamp, {"transforms": [stamped]})

    def _build(self, kind: str, fields: dict[str, Any]) -> Any:
        definitions = self._types.fielddefs[kind][1]
        return self._types.types[kind](*(self._value(node, fields.get(name.lower())) for name, node in definitions))

    def _value(self, node: Any, value: Any) -> Any:
        category, detail = node
        if category == Nodetype.BASE:
            return value or ("" if detail[0] == "string" else 0)
        if category == Nodetype.NAME:
            return self._build(detail, value or {})
        (element_category, element), length = detail
        if element_category == Nodetype.NAME:
            return [self._build(element, item) for item in value or ()]
        return np.asarray(np.zeros(length) if value is None else value, element[0])


def pose_fields(pose: Pose) -> dict[str, dict[str, float]]:
    """A `geometry_msgs/Pose`."""
    x, y, z, *rotation = tum_from_pose(pose).tolist()
    return {"position": {"x": x, "y": y, "z": z}, "orientation": dict(zip("xyzw", rotation, strict=True))}


def _header(stamp: int, frame: str) -> dict[str, Any]:
    return {"stamp": {"sec": stamp // 10**9, "nanosec": stamp % 10**9}, "frame_id": frame}
