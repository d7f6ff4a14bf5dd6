"""The figures of a run, as plain data for JSON and for the page."""

import re
from collections import Counter
from dataclasses import asdict
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from duskloc.evaluate.run import UNREADABLE, Result, Run
from duskloc.geometry import invert
from duskloc.score import FINE, is_wrong, pose_errors, score, stack_poses
from duskloc.sequences.table import format_stamp

_DRIFT = (0.1, 3.0)  # metres and degrees for each metre driven: over a long gap, odometry is off by itself


def summarize(run: Run) -> dict[str, Any]:
    """All but `milliseconds` is the same on every run of the same input."""
    results = run.results
    return {
        "name": run.name,
        "frames": len(results),
        "published": sum(each.pose is not None for each in results),
        "keyframe_poses": sum(each.is_keyframe_pose for each in results),
        "score": asdict(score([r.pose for r in results], [r.truth for r in results])) if run.judged else None,
        "wrong_frames": np.flatnonzero(is_wrong(*run.errors)).tolist(),
        "jumps": _jumps(results),
        "warnings": run.warnings,
        "longest_gap": _describe_gap(run, gaps(run)[0]) if gaps(run) else None,
        "median_inliers": _median([each.inliers for each in results if each.inliers]),
        "median_sigma_cm": _median([100 * each.sigma for each in results if each.sigma is not None]),
        "states": dict(Counter(each.state for each in results)),
        "reasons": dict(Counter(_kind_of_reason(each) for each in results if each.reason).most_common()),
        "milliseconds": _stage_times(results),
        "settings": run.settings,
        "per_frame": [_describe_frame(*entry) for entry in zip(results, *run.errors, strict=True)],
    }


def gaps(run: Run) -> list[range]:
    """The stretches of frames with no pose, longest first."""
    groups = groupby(range(len(run.results)), key=lambda index: run.results[index].pose is None)
    stretches = [list(frames) for is_missing, frames in groups if is_missing]
    found = [range(frames[0], frames[-1] + 1) for frames in stretches]
    return sorted(found, key=lambda gap: -np.ptp(run.times[_around(gap)]))


def _around(gap: range) -> slice:
    """A gap lasts from the pose before it to the pose after it."""
    return slice(max(gap.start - 1, 0), gap.stop + 1)


def _describe_gap(run: Run, gap: range) -> dict[str, Any]:
    results, times = run.results[_around(gap)], run.times[_around(gap)]
    positions = stack_poses([each.truth if run.judged else each.odometry for each in results])[:, :3, 3]
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    return {
        "first_frame": gap.start,
        "frames": len(gap),
        "start_seconds": round(float(times[0]), 3),
        "seconds": round(float(np.ptp(times)), 3),
        "metres": round(float(np.nansum(steps)), 2) if np.isfinite(steps).any() else None,
    }


def _jumps(results: list[Result]) -> list[int] | None:
    """Frames whose step from the last pose contradicts odometry: a sign of a wrong pose that needs no truth."""
    known = [(n, r.pose, r.odometry) for n, r in enumerate(results) if r.pose is not None and r.odometry is not None]
    if len(known) < 2:
        return None
    expected = [pose @ invert(before) @ after for (_, pose, before), (_, _, after) in pairwise(known)]
    metres, degrees = pose_errors([pose for _, pose, _ in known[1:]], expected)
    driven = np.linalg.norm(np.diff([odometry[:3, 3] for _, _, odometry in known], axis=0), axis=1)
    differs = (metres >= np.maximum(FINE[0], _DRIFT[0] * driven)) | (degrees >= np.maximum(FINE[1], _DRIFT[1] * driven))
    return [known[index + 1][0] for index in np.flatnonzero(differs)]


def _kind_of_reason(result: Result) -> str:
    return "the image cannot be read" if result.state == UNREADABLE else re.sub(r"\d+(\.\d+)?", "N", result.reason)


def _stage_times(results: list[Result]) -> dict[str, dict[str, float]]:
    timed = [{**each.seconds, "total": sum(each.seconds.values())} for each in results if each.seconds]
    by_stage = {stage: np.percentile([1000 * each[stage] for each in timed], [50, 95]) for stage in timed[0]}
    return {stage: {"median": round(median, 2), "p95": round(p95, 2)} for stage, (median, p95) in by_stage.items()}


def _median(values: list[float]) -> float | None:
    return round(float(np.median(values)), 1) if values else None


def _describe_frame(result: Result, metres: float, degrees: float) -> dict[str, Any]:
    return {
        "stamp": format_stamp(result.stamp),  # as text, because a JSON number would lose its last digits
        "state": result.state,
        "reason": result.reason,
        "inliers": result.inliers,
        "keyframe": result.keyframe,
        "sigma_m": None if result.sigma is None else round(result.sigma, 4),
        "error_m": None if np.isnan(metres) else round(metres, 4),
        "error_deg": None if np.isnan(degrees) else round(degrees, 3),
    }
