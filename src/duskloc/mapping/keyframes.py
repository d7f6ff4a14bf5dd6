"""Chooses the frames of a survey that become keyframes."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError, require_type
from duskloc.files.images import to_grey
from duskloc.geometry import Pose, separation
from duskloc.maps.manifest import MAX_KEYFRAMES
from duskloc.process.progress import track
from duskloc.sequences import Sequence
from duskloc.sequences.companions import TRUTH_FILE
from duskloc.types import Frame, Sample

log = logging.getLogger(__name__)

ROUNDING = 1.001  # steps of exactly 5 cm or 5° count, however the poses were rounded
SHARPNESS_WIDTH = 320  # reducing to about this averages out the noise, which would pass for detail
_SAMPLES = "samples, from duskloc.open_sequence(path, truth=True)"
HOW_TO_GET_POSES = (
    "Wheel odometry is enough: record /tf and /tf_static with it, or put odometry.txt beside the images. "
    "For a hand-held camera, take the poses from COLMAP or a visual SLAM system"
)


class UnposedError(DusklocError):
    """A recording has neither poses in the map nor odometry."""


@dataclass(frozen=True, eq=False)
class PosedFrame:
    """A frame that has a pose: in the map, by odometry, or both."""

    frame: Frame
    map_from_camera: Pose | None
    depth: np.ndarray | None
    odom_from_camera: Pose | None = None
    base_from_camera: Pose | None = None

    @property
    def pose(self) -> Pose:
        """In the map where that is known, else by odometry."""
        pose = self.odom_from_camera if self.map_from_camera is None else self.map_from_camera
        assert pose is not None
        return pose

    @cached_property
    def sharpness(self) -> float:
        grey = to_grey(self.frame.image)
        if (scale := 1 / max(1, grey.shape[1] // SHARPNESS_WIDTH)) * grey.shape[0] >= 1:
            grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return cv2.norm(cv2.Laplacian(grey, cv2.CV_32F), cv2.NORM_L2SQR)


def select_keyframes(samples: Iterable[Sample], config: Config) -> Iterator[PosedFrame]:
    """For each camera, the sharpest frame of each stretch over which it hardly moved. Holds three frames a camera.

    Either every keyframe has a pose in the map or, where the recording has none, every one has odometry.
    """
    require_type(samples, Iterable, _SAMPLES)
    is_posed = _is_posed(samples, config) if isinstance(samples, Sequence) else None
    stretches: dict[str, tuple[PosedFrame, PosedFrame]] = {}  # each camera's first and sharpest view
    for view in _usable(track(samples, "Reading frames"), is_posed):
        first, best = stretches.setdefault(view.frame.camera_name, (view, view))
        if view is not first and (_has_moved(first.pose, view.pose, config) or view.frame.camera != first.frame.camera):
            yield best
            first = best = view
        stretches[view.frame.camera_name] = first, view if view.sharpness > best.sharpness else best
    yield from (best for _, best in stretches.values())


def uncalibrated(cause: str) -> DusklocError:
    return DusklocError(
        f"no calibration: {cause}; build with --source.calibration FILE, "
        "or map places only, which needs none, with `--preset place`"
    )


def too_many_keyframes() -> DusklocError:
    return DusklocError(
        f"a map holds at most {MAX_KEYFRAMES:,} keyframes; raise --mapping.keyframe-distance or split the survey"
    )


def _has_moved(start: Pose, pose: Pose, config: Config) -> bool:
    distance, angle = np.multiply(separation(start, pose), ROUNDING)
    return bool(distance >= config.mapping.keyframe_distance or np.degrees(angle) >= config.mapping.keyframe_angle)


def _is_posed(sequence: Sequence, config: Config) -> bool:
    """Whether it has poses in the map. Refuses what is known to be of no use without decoding an image."""
    is_posed = not sequence.why_unposed and any(shot.map_from_camera is not None for shot in sequence.shots())
    if config.source.trajectory or config.source.pose_topic or (sequence.path / TRUTH_FILE).exists():
        sequence.require_poses()  # they were meant to be used
    if not is_posed and all(shot.odom_from_camera is None for shot in sequence.shots()):
        raise UnposedError(f"no poses in the map: {sequence.why_unposed or 'none was read'}. {HOW_TO_GET_POSES}")
    if sequence.why_uncalibrated and config.localize.method == "geometry":
        raise uncalibrated(sequence.why_uncalibrated)
    if len(sequence) > MAX_KEYFRAMES:
        count, starts = 0, dict[str, Pose]()
        for shot in sequence.shots():
            pose, name = shot.map_from_camera if is_posed else shot.odom_from_camera, shot.camera_name
            if pose is not None and (name not in starts or _has_moved(starts[name], pose, config)):
                count, starts[name] = count + 1, pose
            if count > MAX_KEYFRAMES:
                raise too_many_keyframes()
    if not is_posed and sequence.why_unposed:
        log.info("going by odometry, as there are no poses in the map: %s", sequence.why_unposed)
    return is_posed


def _usable(samples: Iterable[Sample], is_posed: bool | None) -> Iterator[PosedFrame]:
    """At least one view, or an error. Unless `is_posed` is known, the first sample with either pose decides it."""
    count, problem, skipped = 0, "", Counter[str]()
    for sample in samples:
        require_type(sample, Sample, _SAMPLES)
        count += 1
        given, odometry = (
            pose if pose is not None and np.isfinite(pose).all() else None
            for pose in (sample.map_from_camera, sample.odom_from_camera)
        )
        if is_posed is None and (given is not None or odometry is not None):
            is_posed = given is not None
        if sample.frame is None:
            skipped["cannot be read"] += 1
            problem = problem or f" (the first: {sample.problem})"
        elif (given if is_posed else odometry) is None:
            skipped["have no pose at their stamp"] += 1
        else:
            yield PosedFrame(sample.frame, given if is_posed else None, sample.depth, odometry, sample.base_from_camera)
    summary = f"of {count} frames, " + " and ".join(f"{number} {why}" for why, number in skipped.items()) + problem
    if skipped.total() == count:
        cause = summary if count else "the recording is empty"
        raise DusklocError(f"a map needs images with poses, but {cause}. {HOW_TO_GET_POSES}")
    if skipped:
        log.warning("%s; they are left out", summary)
