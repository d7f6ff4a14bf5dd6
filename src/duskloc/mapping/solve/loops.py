"""Keyframes that show a place seen earlier: found by retrieval, and measured against that place's points."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import cKDTree

from duskloc.geometry import Pose, invert, make_pose, roll_of, stance_of, transform
from duskloc.keypoints.matching import unit_descriptors
from duskloc.keypoints.view import View
from duskloc.mapping.parallel import in_parallel
from duskloc.mapping.solve.bundle import Bundle
from duskloc.mapping.solve.tracks import ENOUGH_MATCHES, Observations, distinct_matches
from duskloc.process.progress import track

VISIT = 12  # keyframes that are nearer in the recording than this belong to one visit of a place
_ALIKE, _NEAR, _SHORTLIST = 3, 2, 24  # visits that each keyframe is tried against, by looks and by pose
_TOLERANCE = 3.0  # pixels of a `View`
_SIGHTINGS = 30  # that a loop adds to the bundle
_CONVINCING = 0.35  # of the earlier keyframe's points
_BATCH = 256


@dataclass(frozen=True, eq=False)
class Loop:
    start: int
    end: int
    start_from_end: Pose
    deviations: np.ndarray  # (2,) metres and radians
    support: float  # comparable among the loops of neighbouring ends
    seen: Observations  # by the end
    is_convincing: bool = False  # too well supported to be chance, though it may be of a look-alike place


def find_loops(
    views: Sequence[View],
    places: np.ndarray,
    poses: Pose,
    bundle: Bundle,
    seen: Observations,
    descriptors: list[np.ndarray],
    threads: int,
) -> list[Loop]:
    """`seen` and `descriptors` are from `follow`. `poses` need only be right over short stretches."""
    positions, starts = bundle.positions(poses), np.searchsorted(seen.keyframes, np.arange(len(poses) + 1))
    is_sound = bundle.certainties * bundle.points[:, 2] > 4

    def measure(job: tuple[int, list[int]]) -> list[Loop]:
        end, candidates = job
        view, loops = views[end], []
        for start in candidates:
            tracks = seen.tracks[starts[start] : starts[start + 1]]
            upright = view.upright(roll_of(poses[end], -poses[start, :3, 1]))
            rows, columns = distinct_matches(unit_descriptors(descriptors[start]), upright).T
            rows, columns = rows[is_sound[tracks[rows]]], columns[is_sound[tracks[rows]]]
            if len(rows) < ENOUGH_MATCHES:
                continue
            points = transform(invert(poses[start]), positions[tracks[rows]])
            pose, inliers = _resect(points, view.points[columns], view.focal)
            if len(inliers) >= ENOUGH_MATCHES:
                metres = 0.015 * np.median(points[inliers, 2]) + 0.04 * np.linalg.norm(pose[:3, 3])
                kept = inliers[:_SIGHTINGS]
                pixels, depths = view.pixels[columns[kept]], np.zeros(len(kept))
                again = Observations(np.full(len(kept), end), tracks[rows[kept]], pixels, depths)
                support, deviations = len(inliers) / len(tracks), np.array([metres, 0.012])
                is_convincing = len(inliers) >= _SIGHTINGS and support > _CONVINCING
                loops.append(Loop(start, end, pose, deviations, support, again, is_convincing))
        return loops

    jobs = [job for job in enumerate(_candidates(places, poses)) if job[1]]
    return [loop for loops in in_parallel(measure, track(jobs, "Closing loops"), threads) for loop in loops]


def _resect(points: np.ndarray, pixels: np.ndarray, focal: float) -> tuple[Pose, np.ndarray]:
    """The pose of a camera among `points`, and the matches that agree with it."""
    matrix = np.diag([focal, focal, 1])
    found, turn, shift, inliers = cv2.solvePnPRansac(
        points, pixels, matrix, None, iterationsCount=40, reprojectionError=_TOLERANCE, flags=cv2.SOLVEPNP_AP3P
    )
    if not found or inliers is None or len(inliers) < ENOUGH_MATCHES or not np.isfinite([turn, shift]).all():
        return np.eye(4), np.zeros(0, int)
    rows = inliers.ravel().astype(int)
    turn, shift = cv2.solvePnPRefineLM(points[rows], pixels[rows], matrix, None, turn, shift)
    end_from_start = make_pose(cv2.Rodrigues(turn)[0], shift[:, 0])
    local = transform(end_from_start, points)
    errors = np.linalg.norm(focal * local[:, :2] / np.maximum(local[:, 2:], 1e-3) - pixels, axis=1)
    return invert(end_from_start), np.flatnonzero(errors < _TOLERANCE)


def _candidates(places: np.ndarray, poses: Pose) -> list[list[int]]:
    """For each keyframe, one keyframe of each of a few earlier visits."""
    centred = places - places.mean(0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
    stances = stance_of(poses)
    nearest = cKDTree(stances).query(stances, 4 * _SHORTLIST, distance_upper_bound=2.0)[1]
    chosen: list[list[int]] = []
    for first in range(0, len(places), _BATCH):
        for end, likeness in enumerate(centred[first : first + _BATCH] @ centred[: first + _BATCH].T, first):
            earlier = likeness[: max(end - VISIT, 0)]
            alike = np.argpartition(-earlier, _SHORTLIST)[:_SHORTLIST] if len(earlier) > _SHORTLIST else None
            alike = np.arange(len(earlier)) if alike is None else alike
            visits: list[int] = []
            near = nearest[end][nearest[end] < len(earlier)]
            for ranked, limit in (near, _NEAR), (alike[np.argsort(-earlier[alike])], _NEAR + _ALIKE - 1):
                for start in ranked.tolist():
                    if len(visits) < limit and all(abs(start - other) > VISIT for other in visits):
                        visits.append(start)
            chosen.append(visits)
    return chosen
