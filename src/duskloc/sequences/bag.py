"""A bag as a sequence. Everything is matched by capture stamp, so the order of recording does not matter."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from heapq import merge
from typing import Any

import numpy as np

from duskloc.calibration import require_one_each
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.files import images
from duskloc.sequences import bag_topics
from duskloc.sequences.bag_calibration import BagCalibration
from duskloc.sequences.bag_file import BagFile, frame_of, stamp_of
from duskloc.sequences.bag_poses import BagPoses, BagTransforms, PoseAt
from duskloc.sequences.bag_robot import foreign_topics
from duskloc.sequences.folders import DEPTH_TOLERANCE, nearest
from duskloc.sequences.sequence import Sequence, Shot, time_shift

log = logging.getLogger(__name__)

_LAG = 500_000_000  # nanoseconds by which an image and its depth may be recorded apart
_DEPTH_DECODERS = images.decode_raw_depth, images.decode_compressed_depth


def open_bag(bag: BagFile, config: SourceConfig, truth: bool, depth: bool) -> Sequence:
    """Several cameras' images come in the order of their stamps, each named after its topic."""
    settings = bag_topics.camera_settings(bag, config)
    if config.calibration and all(each.calibration == config.calibration for each in settings.values()):
        require_one_each(config.calibration, len(settings))
    bag.foreign = foreign_topics(bag, config, list(settings))
    frames = {
        topic: (each.camera_frame_id or frame_of(bag.first(topic))).lstrip("/") for topic, each in settings.items()
    }
    transforms = BagTransforms(bag, config, next(iter(frames.values())))
    is_named = "," in (config.image_topic or "").strip(", ")
    cameras = []
    for topic, each in settings.items():
        poses = BagPoses(bag, transforms, frames[topic], each)
        cameras.append(_open_camera(bag, topic, topic if is_named else "", each, poses, truth, depth))
    unposed = [camera.why_unposed for camera in cameras if camera.why_unposed]
    if 0 < len(unposed) < len(cameras):
        log.warning("a camera has no poses in the map: %s", unposed[0])
    return Sequence(
        bag.path,
        sum(map(len, cameras)),
        lambda: merge(*(camera.shots() for camera in cameras), key=lambda shot: shot.stamp),
        next((camera.why_uncalibrated for camera in cameras if camera.why_uncalibrated), ""),
        unposed[0] if len(unposed) == len(cameras) else "",
    )


def _open_camera(
    bag: BagFile, topic: str, name: str, config: SourceConfig, poses: BagPoses, truth: bool, depth: bool
) -> Sequence:
    frame = frame_of(bag.first(topic))
    calibrations = BagCalibration(bag, config, topic, frame)
    shift = time_shift(config, calibrations.at(0)[0])
    depth_topic = bag_topics.depth_topic(bag, config, frame) if depth else None
    odometry, true_pose, why_unposed = poses.odometry(), None, ""
    try:
        true_pose = poses.truth() if truth else None
    except DusklocError as error:
        if config.pose_topic or config.trajectory:
            raise
        why_unposed = str(error)

    def misses(pose_at: PoseAt) -> bool:
        return all(pose_at(stamp_of(message, time) + shift) is None for _, time, message in bag.messages(topic))

    apart = f"no image on {topic} is stamped between two poses at most {config.max_gap} s apart (source.max_gap)"
    if odometry and misses(odometry):
        log.warning("odometry is not used: %s; see source.time_offset", apart)
    if true_pose and misses(true_pose):
        why_unposed = f"{apart}; were the camera and SLAM on one clock (source.time_offset)?"

    def shots() -> Iterator[Shot]:
        for captured, message, depth_message in _with_depth(bag, topic, depth_topic):
            stamp, (calibration, offset) = captured + shift, calibrations.at(captured)
            yield Shot(
                stamp,
                partial(_decode, message, images.decode_raw, images.decode_compressed),
                calibration,
                map_from_camera=true_pose(stamp) if true_pose else None,
                odom_from_camera=odometry(stamp) if odometry else None,
                base_from_camera=poses.mounting(stamp),
                depth=depth_message and partial(_decode, depth_message, *_DEPTH_DECODERS),
                rectified=calibrations.rectified,
                camera_name=name,
            ).placed(offset)

    return Sequence(bag.path, bag.counts[topic], shots, calibrations.why_missing, why_unposed)


def _with_depth(bag: BagFile, topic: str, depth_topic: str | None) -> Iterator[tuple[int, Any, Any]]:
    """Stamp, image message and depth message. An image waits until its depth has come, or is long overdue."""
    waiting: deque[tuple[int, int, Any]] = deque()
    depths: deque[tuple[int, int, Any]] = deque()

    def release() -> tuple[int, Any, Any]:
        stamp, _, message = waiting.popleft()
        index = nearest([entry[0] for entry in depths], stamp, DEPTH_TOLERANCE)
        return stamp, message, None if index is None else depths[index][2]

    for name, now, message in bag.messages(topic, *filter(None, [depth_topic])):
        (waiting if name == topic else depths).append((stamp_of(message, now), now, message))
        newest = depths[-1][0] if depths else -1
        while waiting and (not depth_topic or newest >= waiting[0][0] or now - waiting[0][1] > _LAG):
            yield release()
        while depths and now - depths[0][1] > 2 * _LAG:
            depths.popleft()
    while waiting:
        yield release()


def _decode(message: Any, raw: Callable[..., np.ndarray], compressed: Callable[..., np.ndarray]) -> np.ndarray:
    if message is None:
        raise DusklocError("the image's message is damaged")
    if hasattr(message, "format"):
        return compressed(message.data, message.format)
    return raw(message.data, message.height, message.width, message.step, message.encoding, message.is_bigendian)
