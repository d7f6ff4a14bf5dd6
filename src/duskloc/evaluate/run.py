"""Every frame of a recording through the pipeline, in order. None is dropped, however slow the machine."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from duskloc.geometry import Pose, invert
from duskloc.maps import Map
from duskloc.monitor import CalibrationMonitor
from duskloc.pipeline import Pipeline
from duskloc.process.progress import track
from duskloc.score import pose_errors
from duskloc.sequences import Sequence
from duskloc.sequences.poses import tum_line
from duskloc.types import Sample

log = logging.getLogger(__name__)

UNREADABLE = "unreadable"  # stands in for the state of a frame that never reached the localizer


@dataclass(frozen=True, eq=False)
class Result:
    """What is kept of one frame: no image and no keypoints."""

    stamp: int
    state: str
    reason: str
    truth: Pose | None
    odometry: Pose | None
    pose: Pose | None = None
    sigma: float | None = None  # metres: the position's standard deviation along its worst axis
    inliers: int = 0
    keyframe: int | None = None
    is_keyframe_pose: bool = False
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    optical_from_camera: Pose | None = None  # as in `Sample`


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    map: Map
    settings: dict[str, object]
    results: list[Result]
    warnings: dict[str, str] = field(default_factory=dict)  # from a `CalibrationMonitor`

    @cached_property
    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Metres and degrees; NaN without a pose or without truth."""
        return pose_errors([each.pose for each in self.results], [each.truth for each in self.results])

    @cached_property
    def times(self) -> np.ndarray:
        """Seconds since the first frame."""
        return np.array([(each.stamp - self.results[0].stamp) / 1e9 for each in self.results])

    @cached_property
    def judged(self) -> int:
        return sum(each.truth is not None for each in self.results)


def localize_sequence(
    pipeline: Pipeline, sequence: Sequence, description: str = "Localizing", monitor: CalibrationMonitor | None = None
) -> list[Result]:
    """Truth is copied into the results, and never shown to the pipeline."""
    if pipeline.config.localize.method == "geometry":
        sequence.require_calibration()
    samples = _read_ahead(sequence) if pipeline.config.runtime.threads > 1 else sequence
    results = [_localize(pipeline, sample, monitor) for sample in track(samples, description, len(sequence))]
    if problems := [each.reason for each in results if each.state == UNREADABLE]:
        log.warning("%d of %d frames could not be read; the first: %s", len(problems), len(results), problems[0])
    return results


def tum_text(results: Iterable[Result]) -> str:
    """One line for each frame that has a pose: that of the optical frame that the recording names for its camera."""
    poses = ((each.stamp, each.pose, each.optical_from_camera) for each in results if each.pose is not None)
    return "".join(tum_line(stamp, pose if offset is None else pose @ invert(offset)) for stamp, pose, offset in poses)


def _localize(pipeline: Pipeline, sample: Sample, monitor: CalibrationMonitor | None) -> Result:
    recorded = sample.map_from_camera, sample.odom_from_camera
    if sample.frame is None:
        return Result(sample.stamp, UNREADABLE, sample.problem, *recorded)
    estimate = pipeline(sample.frame, sample.odom_from_camera, sample.base_from_camera)
    fix, covariance = estimate.fix, estimate.covariance
    if monitor:
        monitor(sample.frame, fix, sample.odom_from_camera)
    return Result(
        sample.stamp,
        estimate.state.value,
        estimate.reason,
        *recorded,
        pose=estimate.map_from_camera,
        sigma=None if covariance is None else float(np.sqrt(np.linalg.eigvalsh(covariance[:3, :3])[-1])),
        inliers=fix.inliers if fix else 0,
        keyframe=int(fix.keyframe) if fix else None,
        is_keyframe_pose=bool(fix and fix.is_keyframe_pose),
        seconds=pipeline.seconds,
        optical_from_camera=sample.optical_from_camera,
    )


def _read_ahead(samples: Iterable[Sample]) -> Iterator[Sample]:
    """Decodes the next image while the caller works on this one."""
    stream = iter(samples)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, stream, None)
        while (sample := coming.result()) is not None:
            coming = reader.submit(next, stream, None)
            yield sample
