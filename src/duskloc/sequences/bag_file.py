"""The messages of a bag: ROS 1 or 2, whole or split, compressed or not, sound or cut short."""

import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from heapq import merge
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from duskloc.errors import DusklocError
from duskloc.sequences.bag_parts import find_parts, unpack
from duskloc.sequences.bag_storage import Storage
from duskloc.sequences.salvage.file import zstd

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, ODOMETRY = "sensor_msgs/msg/CameraInfo", "nav_msgs/msg/Odometry"
POSE_TYPES = (ODOMETRY, "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_USEFUL_TYPES = {IMAGE, COMPRESSED_IMAGE, CAMERA_INFO, *POSE_TYPES, *TF_TYPES}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@cache
def message_types(is_ros1: bool) -> Typestore:
    """The standard messages. A bag's own definitions go unread, so that a custom type cannot stop it from opening."""
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    for name in TF_TYPES:
        if name not in store.types:
            store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store


class BagFile:
    """Stays open as long as it is referred to, because opening a compressed bag unpacks all of it."""

    def __init__(self, path: Path, files: list[Path]) -> None:
        """`files` are the bag files at `path`."""
        self.path = path
        opened = ExitStack()
        weakref.finalize(self, opened.close)
        scratch = Path(opened.enter_context(TemporaryDirectory(prefix="duskloc-")))
        self._parts = [Storage(unpack(part, scratch), part, _USEFUL_TYPES, opened) for part in find_parts(path, files)]
        self.counts: Counter[str] = Counter()
        self.types: dict[str, str] = {}  # of the topics that have messages
        self.foreign: set[str] = set()  # other robots' topics, which are never chosen unasked
        for part in self._parts:
            for number, (topic, kind) in part.channels.items():
                self.counts[topic] += part.counts[number]
                if part.counts[number]:
                    self.types[topic] = kind
        if not self.types and (fault := self._parts[0].fault):
            raise DusklocError(f"no message can be read: {fault}")

    def topics(self, *types: str) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def first(self, topic: str) -> Any:
        """The topic's first message that is whole."""
        message = next((message for *_, message in self.messages(topic) if message is not None), None)
        if message is None:
            raise DusklocError(f"no message on {topic} in {self.path} can be read as {self.types[topic]}")
        return message

    def messages(self, *topics: str) -> Iterator[tuple[str, int, Any]]:
        """Topic, time of recording and message, in the order recorded. A damaged message is None."""
        is_ros1 = self._parts[0].is_ros1
        deserialize = message_types(is_ros1).deserialize_ros1 if is_ros1 else message_types(is_ros1).deserialize_cdr
        streams = [part.records(topics) for part in self._parts]
        for topic, recorded, data in merge(*streams, key=lambda record: record[1]):
            try:
                is_packed = not is_ros1 and data[:4] == _ZSTD_MAGIC  # with which no CDR begins
                message = deserialize(zstd.decompress(data) if is_packed else data, self.types[topic])
            except (SerdeError, zstd.ZstdError):
                message = None
            yield topic, recorded, message


def stamp_of(message: Any, recorded: int) -> int:
    """Capture time, or the time of recording where a driver left the header empty."""
    if message is None:
        return recorded
    return max(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec, 0) or recorded


def frame_of(message: Any) -> str:
    return str(message.header.frame_id).lstrip("/")
