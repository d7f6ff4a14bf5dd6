"""Landmarks from posed keyframes: match, link into tracks, refine the poses, triangulate."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
from threadpoolctl import threadpool_limits

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import roll_of
from duskloc.mapping.diagnose import pose_disagreement
from duskloc.mapping.epipolar import guided_matches
from duskloc.mapping.fixed import FixedPoints
from duskloc.mapping.partners import choose_partners, split_into_blocks
from duskloc.mapping.refine import refine_poses
from duskloc.mapping.sightings import Sightings
from duskloc.mapping.triangulate import find_tracks, renumber, sum_by, triangulate
from duskloc.maps import Landmarks
from duskloc.matching import stored_descriptors
from duskloc.progress import track
from duskloc.types import Features
from duskloc.view import View

# In pixels as the extractor saw them:
_KEYPOINT_NOISE = 0.35  # poses that disagree by no more than this are as good as the images can tell
_TOLERANCE = 2.0

_JUDGED_PAIRS = 40
_VAGUEST = 0.12  # the largest standard deviation of a landmark, as a share of its distance
_ALIKE_PAIR = 0.75  # two views cannot check each other along the epipolar line, so they must look this alike
_FEWEST_A_KEYFRAME = 15


def build_landmarks(
    features: Sequence[Features],
    map_from_cameras: np.ndarray,
    depths: Sequence[np.ndarray | None],
    places: np.ndarray,
    config: Config,
) -> tuple[Landmarks, np.ndarray]:
    """The landmarks, and the keyframes' poses after refinement."""
    fixed, pairs = FixedPoints(features), choose_partners(map_from_cameras, places)

    def view(keyframe: int) -> View:
        found = features[keyframe]
        return View(found, fixed.avoided_by(found))

    judged = pairs[:: 1 + len(pairs) // _JUDGED_PAIRS]
    disagreement = pose_disagreement({int(k): view(k) for k in np.unique(judged)}, judged, map_from_cameras)
    up = _upward(map_from_cameras)
    refined, parts, lists, count = map_from_cameras.copy(), [], {}, 0
    with ThreadPoolExecutor(config.runtime.threads) as pool, threadpool_limits(1):
        for own in track(split_into_blocks(map_from_cameras), "Triangulating"):
            near = pairs[np.isin(pairs, own).any(1)]
            block = np.union1d(own, near)  # with the partners that lie in other blocks
            views, poses, inside = [view(k) for k in block], map_from_cameras[block], np.searchsorted(block, own)
            for seen_from, pose in zip(views, poses, strict=True):
                seen_from.descriptors = seen_from.upright(roll_of(pose, up))
            sightings = Sightings.of(views, [depths[k] for k in block])
            tolerance = _TOLERANCE + 3 * disagreement
            links = _link(views, np.searchsorted(block, near), poses, tolerance, pool)
            if config.mapping.refine_poses and disagreement > _KEYPOINT_NOISE:
                tracks = find_tracks(sightings, links, poses, tolerance)
                poses = refine_poses(sightings[tracks >= 0], tracks[tracks >= 0], poses, disagreement)
            part = _landmarks(views, sightings, find_tracks(sightings, links, poses, _TOLERANCE), poses, inside, up)
            refined[own] = poses[inside]
            lists.update({keyframe: part.seen_by(index) + count for keyframe, index in zip(own, inside, strict=True)})
            parts.append(part)
            count += len(part.positions)
    seen = [lists[keyframe] for keyframe in range(len(features))]
    _require_enough(seen, map_from_cameras)
    joined = {field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Landmarks)}
    return Landmarks(
        **joined | {"offsets": np.cumsum([0, *map(len, seen)]), "seen": np.concatenate(seen), "up": up}
    ), refined


def _upward(map_from_cameras: np.ndarray) -> np.ndarray:
    """A direction that is mostly upward in the images and that no camera looks along, even one facing the ceiling."""
    down, ahead = map_from_cameras[:, :3, 1], map_from_cameras[:, :3, 2]
    axis = np.linalg.eigh(down.T @ down - 2 * ahead.T @ ahead)[1][:, -1]
    return -axis if axis @ down.sum(0) > 0 else axis


def _link(
    views: list[View], pairs: np.ndarray, poses: np.ndarray, tolerance: float, pool: ThreadPoolExecutor
) -> np.ndarray:
    """(M, 2) matched sightings."""
    starts = np.cumsum([0, *map(len, views)])

    def link(pair: np.ndarray) -> np.ndarray:
        return (
            np.column_stack(guided_matches(views[pair[0]], views[pair[1]], poses[pair], tolerance)[:2]) + starts[pair]
        )

    return np.concatenate([np.zeros((0, 2), np.int64), *pool.map(link, pairs)])


def _landmarks(
    views: list[View], sightings: Sightings, tracks: np.ndarray, poses: np.ndarray, own: np.ndarray, up: np.ndarray
) -> Landmarks:
    """The tracks that make sound points and that the block's `own` keyframes see."""
    alone = (tracks < 0) & (sightings.depths > 0)  # with a depth, one sighting is enough
    tracks[alone] = tracks.max(initial=-1) + 1 + np.arange(alone.sum())
    used = np.flatnonzero(tracks >= 0)
    numbers = renumber(tracks[used])
    used = used[sightings[used].errors(triangulate(sightings[used], numbers, poses)[0][numbers], poses) < _TOLERANCE]
    sightings, tracks = sightings[used], renumber(tracks[used])
    points, information = triangulate(sightings, tracks, poses)
    lengths = np.bincount(tracks)

    def mean(values: np.ndarray) -> np.ndarray:
        return (sum_by(tracks, values, len(points)).T / lengths).T.astype(np.float32)

    certainties, axes = np.linalg.eigh(information)
    spreads = axes[..., 0] / np.sqrt(np.maximum(certainties[:, :1], 1e-6))
    viewpoints = mean(poses[sightings.keyframes, :3, 3] - points[tracks])
    descriptors = mean(np.concatenate([view.descriptors for view in views])[used])
    pixel_sizes = np.array([view.features.pixel_size for view in views])[sightings.keyframes]
    errors = mean(sightings.errors(points[tracks], poses) * pixel_sizes)
    keep = np.linalg.norm(spreads, axis=1) < _VAGUEST * np.linalg.norm(viewpoints, axis=1)
    keep &= (lengths > 2) | (2 * (descriptors**2).sum(1) - 1 > _ALIKE_PAIR)
    keep &= mean(np.isin(sightings.keyframes, own).astype(float)) > 0
    kept = keep[tracks]
    return Landmarks(
        points[keep],
        stored_descriptors(descriptors[keep], views[0].features.descriptors.dtype),
        viewpoints[keep],
        spreads[keep].astype(np.float32),
        errors[keep],
        offsets=np.searchsorted(sightings.keyframes[kept], np.arange(len(views) + 1)),
        seen=renumber(tracks[kept]).astype(np.int32),
        up=up,
    )


def _require_enough(seen: list[np.ndarray], map_from_cameras: np.ndarray) -> None:
    if np.mean([len(landmarks) >= _FEWEST_A_KEYFRAME for landmarks in seen]) >= 0.3:
        return
    reach = np.linalg.norm(np.ptp(map_from_cameras[:, :3, 3], axis=0))
    if reach < 0.3:
        cause = f"the camera only turned (it moved {reach:.2f} m), which shows no depth: move it, or record depth too"
    else:
        cause = "the images are too dark, blank or far apart: map in good light, with a frame every 25 cm or so"
    raise DusklocError(f"too few landmarks for a map; {cause}")
