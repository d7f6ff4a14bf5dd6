"""The messages of a bag: ROS 1 or 2, whole or split, compressed or not."""

import re
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from heapq import merge
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from duskloc.errors import DusklocError
from duskloc.sequences.folders import natural_order

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, ODOMETRY = "sensor_msgs/msg/CameraInfo", "nav_msgs/msg/Odometry"
POSE_TYPES = (ODOMETRY, "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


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

    def __init__(self, path: Path, parts: list[Path]) -> None:
        """`parts` is one rosbag2 folder, or the files of one recording."""
        if len(parts) > 1 and not all(re.search(r"_\d+$", part.stem) for part in parts):
            raise DusklocError(f"{path} holds several bags ({', '.join(sorted(p.name for p in parts))}); name one")
        self.path = path
        self._is_ros1 = parts[0].suffix.lower() == ".bag"
        opened = ExitStack()
        weakref.finalize(self, opened.close)
        reader: Any = rosbag1.Reader if self._is_ros1 else rosbag2.Reader
        with self._explaining():
            self._readers = [opened.enter_context(reader(part)) for part in sorted(parts, key=natural_order)]
        self.counts: Counter[str] = Counter()
        self.types: dict[str, str] = {}  # of the topics that have messages
        for connection in (connection for reader in self._readers for connection in reader.connections):
            if connection.msgcount:
                self.counts[connection.topic] += connection.msgcount
                self.types[connection.topic] = connection.msgtype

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
        store = message_types(self._is_ros1)
        deserialize = store.deserialize_ros1 if self._is_ros1 else store.deserialize_cdr
        wanted = [(reader, [c for c in reader.connections if c.topic in topics]) for reader in self._readers]
        with self._explaining():
            streams = [reader.messages(connections) for reader, connections in wanted if connections]
            for connection, recorded, data in merge(*streams, key=lambda entry: entry[1]):
                try:
                    message = deserialize(data, connection.msgtype)
                except SerdeError:
                    message = None
                yield connection.topic, recorded, message

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a damaged file surfaces from SQLite, struct, zstd, lz4 or bz2, each in its way
            remedy = "rosbag reindex" if self._is_ros1 else "mcap recover and ros2 bag reindex"
            raise DusklocError(
                f"cannot read the bag {self.path}: {' '.join(str(error).split()).rstrip('.')}; "
                f"if its recording was cut short, try {remedy}"
            ) from error


def stamp_of(message: Any, recorded: int) -> int:
    """Capture time, or the time of recording where a driver left the header empty."""
    if message is None:
        return recorded
    return max(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec, 0) or recorded


def frame_of(message: Any) -> str:
    return str(message.header.frame_id).lstrip("/")
