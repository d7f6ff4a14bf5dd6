"""Truth, odometry and mounting at an image's stamp, from a bag's TF and its pose topics."""

import logging
from array import array
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import Pose
from duskloc.process.progress import track
from duskloc.sequences.bag_file import ODOMETRY, POSE_TYPES, TF_TYPES, BagFile, frame_of, stamp_of
from duskloc.sequences.bag_topics import named_topic, only_topic
from duskloc.sequences.poses import mounting_pose, read_trajectory
from duskloc.transforms import RobotTree, Trajectory, TransformTree, tum_values

log = logging.getLogger(__name__)

PoseAt = Callable[[int], Pose | None]


class BagTransforms:
    """A bag's TF twice: `whole` for the truth, and `own` for what the robot's localizer would have been given."""

    def __init__(self, bag: BagFile, config: SourceConfig, first_camera: str) -> None:
        self.first_camera = first_camera
        self.whole = TransformTree(history=None, last_resort=config.global_frame_id)
        self.own = RobotTree(config.global_frame_id, config.odom_frame_id, history=None)
        topics = [topic for topic in bag.topics(*TF_TYPES) if topic not in bag.foreign]
        for topic, _, message in track(bag.messages(*topics), "Reading TF", sum(bag.counts[each] for each in topics)):
            for each in message.transforms if message else ():
                edge = frame_of(each), each.child_frame_id, stamp_of(each, 0)
                with suppress(DusklocError):  # as tf2 would, pass over what is no pose
                    values = tum_values(each.transform)
                    for tree in self.whole, self.own:
                        tree.add_values(*edge, values, static="tf_static" in topic)
        for tree in (self.whole, self.own) if config.mounting else ():
            tree.forget(first_camera)
            tree.add(config.base_frame_id, first_camera, 0, mounting_pose(config.mounting or ()), static=True)


class BagPoses:
    def __init__(self, bag: BagFile, transforms: BagTransforms, camera_frame: str, config: SourceConfig) -> None:
        self._bag, self._transforms, self._config = bag, transforms, config
        names = config.global_frame_id, config.odom_frame_id, config.base_frame_id, camera_frame
        self._map, self._odom, self._base, self._camera = (name.lstrip("/") for name in names)
        self._chain = transforms.own.ancestors(self._camera)
        for frame in self._chain:
            if len(parents := transforms.own.parents(frame)) > 1:
                log.warning("TF hangs %s from %s; only the first is used", frame, " and from ".join(parents))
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
        if self._config.odom_topic:
            return self._from_topic(named_topic(self._bag, self._config.odom_topic, *POSE_TYPES))
        if self._odom in self._chain:
            return lambda stamp: self._lookup(self._odom, stamp)
        topics = [topic for topic in self._bag.topics(ODOMETRY) if frame_of(self._bag.first(topic)) == self._odom]
        try:
            if "odom" in self._chain[-1]:
                raise DusklocError(f"the camera hangs from {self._chain[-1]}; give that as --source.odom-frame-id")
            if topic := only_topic(self._bag, topics, "odom"):
                return self._from_topic(topic)
            if self._odom in self._transforms.own.ancestors(self._base):
                self._require_mounting(self._base)
        except DusklocError as error:
            log.warning("odometry is not used: %s", error)
        return None

    def truth(self) -> PoseAt:
        """The error says what is missing."""
        if self._config.trajectory:
            return self._from_file(self._config.trajectory)
        if self._config.pose_topic:
            return self._from_topic(named_topic(self._bag, self._config.pose_topic, *POSE_TYPES))
        root = self._transforms.whole.ancestors(self._camera)[-1]
        if self._transforms.whole.ancestors(self._map)[-1] == root:
            return self._truth_from_tf
        frames = {topic: frame_of(self._bag.first(topic)) for topic in self._bag.topics(*POSE_TYPES)}
        in_map = [topic for topic, frame in frames.items() if frame == self._map and not _is_command(topic)]
        if topic := only_topic(self._bag, in_map, "pose"):
            return self._from_topic(topic)
        if self._map in self._transforms.whole.ancestors(self._base):
            self._require_mounting(self._base)
        others = ", ".join(f"{topic} (in {frame})" for topic, frame in frames.items())
        raise DusklocError(
            f"the TF in {self._bag.path} lacks the edge {self._map} → {root}; record /tf and /tf_static "
            f"while SLAM runs, or give --source.global-frame-id{f' or --source.pose-topic: {others}' if others else ''}"
        )

    def _truth_from_tf(self, stamp: int) -> Pose | None:
        """`map → odom` is a slow correction, so it may be sparser than the poses that it corrects."""
        tree, via = self._transforms.whole, self._odom if self._odom in self._chain else self._map
        try:
            return tree.lookup(self._map, via, stamp) @ tree.lookup(via, self._camera, stamp, self._config.max_gap)
        except DusklocError:
            return None

    def _from_file(self, path: Path) -> PoseAt:
        """Of several cameras, a file of camera poses is the first one's."""
        trajectory, body_from_camera = read_trajectory(path, self.mounting(0), self._config.poses_of)
        if not np.array_equal(body_from_camera, np.eye(4)):
            return self._along(trajectory, self._base)
        self._require_mounting(self._transforms.first_camera)
        return self._along(trajectory, self._transforms.first_camera)

    def _from_topic(self, topic: str) -> PoseAt:
        body = getattr(self._bag.first(topic), "child_frame_id", "").lstrip("/") or self._base
        self._require_mounting(body)
        stamps, values = array("q"), array("d")
        for _, recorded, message in self._bag.messages(topic):
            with suppress(DusklocError):
                if message is not None:
                    values.extend(tum_values(getattr(message.pose, "pose", message.pose)))
                    stamps.append(stamp_of(message, recorded))
        return self._along(Trajectory.packed(np.array(stamps), np.reshape(values, (-1, 7))), body)

    def _along(self, trajectory: Trajectory, body: str) -> PoseAt:
        def at(stamp: int) -> Pose | None:
            pose, body_from_camera = trajectory.at(stamp, self._config.max_gap), self._lookup(body, stamp)
            return None if pose is None or body_from_camera is None else pose @ body_from_camera

        return at

    def _lookup(self, frame: str, stamp: int) -> Pose | None:
        try:
            return self._transforms.own.lookup(frame, self._camera, stamp, self._config.max_gap)
        except DusklocError:
            return None

    def _require_mounting(self, body: str) -> None:
        if self._transforms.own.ancestors(body)[-1] != self._chain[-1]:
            remedy = "--source.mounting" if body == self._base else f"--source.base-frame-id {body} --source.mounting"
            raise DusklocError(
                f"the TF in {self._bag.path} lacks the edge {body} → {self._chain[-1]}; "
                f"record /tf_static, or give --source.camera-frame-id, or {remedy} X Y Z ROLL PITCH YAW"
            )


def _is_command(topic: str) -> bool:
    """RViz and Nav2 send poses in the map that say where the robot should be, not where it is."""
    return "goal" in topic or topic.endswith("initialpose")
