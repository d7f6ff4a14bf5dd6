"""A bag as a sequence. Everything is matched by capture stamp, so the order of recording does not matter."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from duskloc import images
from duskloc.calibration import Calibration
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.sequences import bag_topics
from duskloc.sequences.bag_file import BagFile, frame_of, stamp_of
from duskloc.sequences.bag_poses import BagPoses
from duskloc.sequences.folders import DEPTH_TOLERANCE, nearest
from duskloc.sequences.sequence import Sequence, Shot

_LAG = 500_000_000  # nanoseconds by which an image and its depth may be recorded apart
_DEPTH_DECODERS = images.decode_raw_depth, images.decode_compressed_depth


def open_bag(bag: BagFile, config: SourceConfig, truth: bool, depth: bool) -> Sequence:
    topic = bag_topics.image_topic(bag, config)
    frame = frame_of(bag.first(topic))
    info_topic = None if config.calibration else bag_topics.info_topic(bag, config, topic, frame)
    since, calibrations = _read_calibrations(bag, info_topic) if info_topic else ([], [])
    if config.calibration:
        since, calibrations = [0], [Calibration.from_file(config.calibration, config.camera or topic)]
    depth_topic = bag_topics.depth_topic(bag, config, frame) if depth else None
    poses = BagPoses(bag, config.camera_frame_id or frame, config)
    odometry, true_pose, why_unposed = poses.odometry(), None, ""
    try:
        true_pose = poses.truth() if truth else None
    except DusklocError as error:
        if config.pose_topic or config.trajectory:
            raise
        why_unposed = str(error)
    if true_pose and all(true_pose(stamp_of(message, time)) is None for _, time, message in bag.messages(topic)):
        why_unposed = (
            f"no image on {topic} is stamped between two poses at most {config.max_gap} s apart "
            "(source.max_gap); were the camera and SLAM on one clock?"
        )

    def shots() -> Iterator[Shot]:
        for stamp, message, depth_message in _with_depth(bag, topic, depth_topic):
            yield Shot(
                stamp,
                partial(_decode, message, images.decode_raw, images.decode_compressed),
                calibrations[max(bisect_right(since, stamp) - 1, 0)] if calibrations else None,
                map_from_camera=true_pose(stamp) if true_pose else None,
                odom_from_camera=odometry(stamp) if odometry else None,
                base_from_camera=poses.mounting(stamp),
                rectified=rectified,
                depth=depth_message and partial(_decode, depth_message, *_DEPTH_DECODERS),
            )

    missing = f"K is zero on {info_topic}" if info_topic else f"{bag.path} has no CameraInfo for {topic}"
    rectified = bag_topics.holds_rectified(config, topic)
    return Sequence(bag.path, bag.counts[topic], shots, "" if calibrations else missing, why_unposed)


def _read_calibrations(bag: BagFile, topic: str) -> tuple[list[int], list[Calibration]]:
    """Each valid calibration, and the stamp from which it holds. The first also serves the images before it."""
    since: list[int] = []
    calibrations: list[Calibration] = []
    fault = None
    for _, recorded, message in bag.messages(topic):
        try:
            calibration = Calibration.from_message(message) if message else None
        except DusklocError as error:
            calibration, fault = None, error
        if calibration and [calibration] != calibrations[-1:]:
            since.append(stamp_of(message, recorded))
            calibrations.append(calibration)
    if fault and not calibrations:
        raise DusklocError(f"{topic} in {bag.path}: {fault}; give --source.calibration FILE")
    return since, calibrations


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
