"""Truth, odometry and mounting at an image's stamp, from a bag's TF and its pose topics."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import Pose
from duskloc.progress import track
from duskloc.sequences.bag_file import ODOMETRY, POSE_TYPES, TF_TYPES, BagFile, frame_of, stamp_of
from duskloc.sequences.bag_topics import named_topic, only_topic
from duskloc.sequences.companions import CameraPath
from duskloc.sequences.poses import mounting_pose
from duskloc.transforms import Trajectory, TransformTree

log = logging.getLogger(__name__)

PoseAt = Callable[[int], Pose | None]


class _Log:
    """Poses kept as plain numbers, since an hour of TF holds millions."""

    def __init__(self) -> None:
        self.stamps, self.values, self.is_static = array("q"), array("d"), False

    def add(self, stamp: int, position: Any, rotation: Any) -> None:
        self.stamps.append(stamp)
        self.values.extend((position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w))

    def trajectory(self) -> Trajectory:
        """Without the poses that tf2 would refuse. Of static ones, only the last stands."""
        stamps, values = np.array(self.stamps), np.array(self.values).reshape(-1, 7)
        valid = np.isfinite(values).all(axis=1) & (np.abs(np.linalg.norm(values[:, 3:], axis=1) - 1) < 0.02)
        kept = np.flatnonzero(valid)[-1 if self.is_static else 0 :]
        return Trajectory.packed(stamps[kept], values[kept])

    def never_moves(self) -> bool:
        """ROS 1 publishes fixed transforms over and over on /tf, often slowly."""
        values = np.array(self.values).reshape(-1, 7)
        return self.is_static or bool((values == values[0]).all())


class BagPoses:
    def __init__(self, bag: BagFile, camera_frame: str, config: SourceConfig) -> None:
        self._bag, self._config = bag, config
        names = config.global_frame_id, config.odom_frame_id, config.base_frame_id, camera_frame
        self._map, self._odom, self._base, self._camera = (name.lstrip("/") for name in names)
        self._tree = self._read_tree()
        self._chain = self._tree.ancestors(self._camera)
        pose = self.mounting(0)
        if "optical" not in self._camera and pose is not None and min(pose[0, 0], pose[2, 2]) > 0.7:
            log.warning(
                "by TF, the camera %s looks at the ceiling; if that frame has body axes (x forward), "
                "name the optical one with --source.camera-frame-id, or give --source.mounting",
                self._camera,
            )

    def mounting(self, stamp: int) -> Pose | None:
        return self._lookup(self._base, stamp)

    def odometry(self) -> PoseAt | None:
        """Never from a path through the map frame: what another localizer published is truth, not input."""
        if self._config.odom_topic:
            return self._from_topic(named_topic(self._bag, self._config.odom_topic, *POSE_TYPES))
        if self._odom in self._chain:
            return lambda stamp: self._lookup(self._odom, stamp)
        topics = [topic for topic in self._bag.topics(ODOMETRY) if frame_of(self._bag.first(topic)) == self._odom]
        try:
            if topic := only_topic(self._bag, topics, "odom"):
                return self._from_topic(topic)
            if self._odom in self._tree.ancestors(self._base):
                self._require_mounting(self._base)
        except DusklocError as error:
            log.warning("odometry is not used: %s", error)
        return None

    def truth(self) -> PoseAt:
        """The error says what is missing."""
        if self._config.trajectory:
            return CameraPath.read(self._config.trajectory, self.mounting(0), self._config).at
        if self._config.pose_topic:
            return self._from_topic(named_topic(self._bag, self._config.pose_topic, *POSE_TYPES))
        if self._connected(self._map):
            return self._truth_from_tf
        frames = {topic: frame_of(self._bag.first(topic)) for topic in self._bag.topics(*POSE_TYPES)}
        in_map = [topic for topic, frame in frames.items() if frame == self._map and not _is_command(topic)]
        if topic := only_topic(self._bag, in_map, "pose"):
            return self._from_topic(topic)
        if self._map in self._tree.ancestors(self._base):
            self._require_mounting(self._base)
        others = ", ".join(f"{topic} (in {frame})" for topic, frame in frames.items())
        raise DusklocError(
            f"the TF in {self._bag.path} lacks the edge {self._map} → {self._chain[-1]}; record /tf and /tf_static "
            f"while SLAM runs, or give --source.global-frame-id{f' or --source.pose-topic: {others}' if others else ''}"
        )

    def _truth_from_tf(self, stamp: int) -> Pose | None:
        if self._odom not in self._chain:
            return self._lookup(self._map, stamp)
        try:  # `map → odom` is a slow correction, so it may be sparser than the poses that it corrects
            map_from_odom = self._tree.lookup(self._map, self._odom, stamp)
            return map_from_odom @ self._tree.lookup(self._odom, self._camera, stamp, self._config.max_gap)
        except DusklocError:
            return None

    def _from_topic(self, topic: str) -> PoseAt:
        body = getattr(self._bag.first(topic), "child_frame_id", "").lstrip("/") or self._base
        self._require_mounting(body)
        poses = _Log()
        for _, recorded, message in self._bag.messages(topic):
            if message is not None:
                pose = getattr(message.pose, "pose", message.pose)
                poses.add(stamp_of(message, recorded), pose.position, pose.orientation)
        trajectory = poses.trajectory()

        def at(stamp: int) -> Pose | None:
            pose, body_from_camera = trajectory.at(stamp, self._config.max_gap), self._lookup(body, stamp)
            return None if pose is None or body_from_camera is None else pose @ body_from_camera

        return at

    def _lookup(self, frame: str, stamp: int) -> Pose | None:
        try:
            return self._tree.lookup(frame, self._camera, stamp, self._config.max_gap)
        except DusklocError:
            return None

    def _connected(self, frame: str) -> bool:
        return self._tree.ancestors(frame)[-1] == self._chain[-1]

    def _require_mounting(self, body: str) -> None:
        if not self._connected(body):
            remedy = "--source.mounting" if body == self._base else f"--source.base-frame-id {body} --source.mounting"
            raise DusklocError(
                f"the TF in {self._bag.path} lacks the edge {body} → {self._chain[-1]}; "
                f"record /tf_static, or give --source.camera-frame-id, or {remedy} X Y Z ROLL PITCH YAW"
            )

    def _read_tree(self) -> TransformTree:
        edges: dict[str, dict[str, _Log]] = defaultdict(lambda: defaultdict(_Log))  # by child, then by parent
        topics = self._bag.topics(*TF_TYPES)
        count = sum(self._bag.counts[topic] for topic in topics)
        for topic, _, message in track(self._bag.messages(*topics), "Reading TF", count):
            for transform in message.transforms if message else ():
                edge = edges[transform.child_frame_id.lstrip("/")][frame_of(transform)]
                edge.add(stamp_of(transform, 0), transform.transform.translation, transform.transform.rotation)
                edge.is_static = topic.endswith("tf_static")

        tree = TransformTree(history=None)
        bodies = [self._bag.first(topic).child_frame_id.lstrip("/") for topic in self._bag.topics(ODOMETRY)]
        for child, parent, edge in self._edges_above([self._camera, self._base, self._map, *bodies], edges):
            trajectory, is_static = edge.trajectory(), edge.never_moves()
            for stamp, pose in zip(trajectory.stamps, trajectory.poses, strict=True):
                tree.add(parent, child, stamp, pose, is_static)
        if self._config.mounting is not None:
            tree.add(self._base, self._camera, 0, mounting_pose(self._config.mounting), static=True)
        return tree

    def _edges_above(self, frames: list[str], edges: dict[str, dict[str, _Log]]) -> Iterable[tuple[str, str, _Log]]:
        """Uses `edges` up. A frame with two parents keeps the one that is not the map, or else the busier one."""
        while frames:
            child = frames.pop()
            if parents := edges.pop(child, None):
                parent, edge = max(parents.items(), key=lambda item: (item[0] != self._map, len(item[1].stamps)))
                frames.append(parent)
                yield child, parent, edge


def _is_command(topic: str) -> bool:
    """RViz and Nav2 send poses in the map that say where the robot should be, not where it is."""
    return "goal" in topic or topic.endswith("initialpose")
