"""Chooses the frames of a survey that become keyframes."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import Pose, separation
from duskloc.images import to_grey
from duskloc.maps.manifest import MAX_KEYFRAMES
from duskloc.progress import track
from duskloc.sequences import Sequence
from duskloc.types import Frame, Sample

log = logging.getLogger(__name__)

ROUNDING = 1.001  # steps of exactly 5 cm or 5° count, however the poses were rounded
SHARPNESS_WIDTH = 320  # reducing to about this averages out the noise, which would pass for detail


@dataclass(frozen=True, eq=False)
class View:
    """A frame that has a pose: in the map, by odometry, or both."""

    frame: Frame
    map_from_camera: Pose | None
    depth: np.ndarray | None
    odom_from_camera: Pose | None = None
    base_from_camera: Pose | None = None

    @cached_property
    def sharpness(self) -> float:
        grey = to_grey(self.frame.image)
        if (scale := 1 / max(1, grey.shape[1] // SHARPNESS_WIDTH)) * grey.shape[0] >= 1:
            grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return cv2.norm(cv2.Laplacian(grey, cv2.CV_32F), cv2.NORM_L2SQR)


def select_keyframes(samples: Iterable[Sample], config: Config) -> Iterator[View]:
    """The sharpest frame of each stretch over which the camera hardly moved. Holds three frames at most."""
    if isinstance(samples, Sequence):
        _refuse_early(samples, config)
    views = _usable(track(samples, "Reading frames"))
    first = best = next(views)
    for view in views:
        if _has_moved(first.map_from_camera, view.map_from_camera, config) or view.frame.camera != first.frame.camera:
            yield best
            first = best = view
        elif view.sharpness > best.sharpness:
            best = view
    yield best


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


def _refuse_early(sequence: Sequence, config: Config) -> None:
    """What is known without decoding an image."""
    sequence.require_poses()
    if sequence.why_uncalibrated and config.localize.method == "geometry":
        raise uncalibrated(sequence.why_uncalibrated)
    if len(sequence) > MAX_KEYFRAMES:
        count, start = 0, None
        for pose in (shot.map_from_camera for shot in sequence.shots()):
            if pose is not None and (start is None or _has_moved(start, pose, config)):
                count, start = count + 1, pose
            if count > MAX_KEYFRAMES:
                raise too_many_keyframes()


def _usable(samples: Iterable[Sample]) -> Iterator[View]:
    """At least one view, or an error."""
    count, problem, skipped = 0, "", Counter[str]()
    for sample in samples:
        count += 1
        if sample.frame is None:
            skipped["cannot be read"] += 1
            problem = problem or f" (the first: {sample.problem})"
        elif sample.map_from_camera is None or not np.isfinite(sample.map_from_camera).all():
            skipped["have no pose at their stamp"] += 1
        else:
            yield View(
                sample.frame, sample.map_from_camera, sample.depth, sample.odom_from_camera, sample.base_from_camera
            )
    summary = f"of {count} frames, " + " and ".join(f"{number} {why}" for why, number in skipped.items()) + problem
    if skipped.total() == count:
        raise DusklocError(f"a map needs images with poses, but {summary if count else 'the recording is empty'}")
    if skipped:
        log.warning("%s; they are left out", summary)
