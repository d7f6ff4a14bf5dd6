"""Maps one block of keyframes: match, link into tracks, triangulate."""

from dataclasses import dataclass

import numpy as np

from duskloc.geometry import roll_of
from duskloc.keypoints.matching import stored_descriptors
from duskloc.keypoints.view import View
from duskloc.mapping.epipolar import guided_matches
from duskloc.mapping.parallel import in_parallel
from duskloc.mapping.sightings import Sightings
from duskloc.mapping.triangulate import find_tracks, renumber, sum_by, triangulate
from duskloc.maps.landmarks import FULL_SIDE

_TOLERANCE = 2.0  # pixels of a `View`
_LONE_KEYPOINTS = 250  # with a depth, one sighting makes a landmark, for so many of a keyframe's strongest
_VAGUEST = 0.2  # the largest standard deviation of a landmark, as a share of its distance
_BYTES_A_LANDMARK, _BYTES_A_SIGHTING = 62, 8  # as stored, without the descriptor
_ALIKE_PAIR = 0.7  # two views cannot check each other along the epipolar line, so they must look this alike


@dataclass(frozen=True, eq=False)
class Block:
    views: list[View]
    map_from_cameras: np.ndarray  # (K, 4, 4)
    depths: list[np.ndarray | None]
    pairs: np.ndarray  # (P, 2) views to match
    own: np.ndarray  # the views that the block answers for; the others are their partners from other blocks


def map_block(block: Block, up: np.ndarray, budget: int, threads: int) -> dict[str, np.ndarray]:
    """The landmarks that the block's own keyframes see, as arrays of `Landmarks` that take `budget` bytes at most."""
    views, poses = block.views, block.map_from_cameras
    for view, pose in zip(views, poses, strict=True):
        view.descriptors = view.upright(roll_of(pose, up))
    sightings, starts = Sightings.of(views, block.depths), np.cumsum([0, *map(len, views)])
    tolerance = 1.5 * _TOLERANCE

    def link(pair: np.ndarray) -> np.ndarray:
        matches = guided_matches(views[pair[0]], views[pair[1]], block.map_from_cameras[pair], tolerance)
        return np.column_stack(matches[:2]) + starts[pair]

    links = np.concatenate([np.zeros((0, 2), np.int64), *in_parallel(link, block.pairs, threads)])
    tracks = find_tracks(sightings, links, poses, _TOLERANCE)
    return _sound_points(views, sightings, tracks, poses, block.own, budget)


def _sound_points(
    views: list[View], sightings: Sightings, tracks: np.ndarray, poses: np.ndarray, own: np.ndarray, budget: int
) -> dict[str, np.ndarray]:
    """Those tracks that fix a point well and that the `own` keyframes see."""
    ranks = np.concatenate([np.arange(len(view)) for view in views])
    alone = (tracks < 0) & (sightings.depths > 0) & (ranks < _LONE_KEYPOINTS)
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
    to_cameras = poses[sightings.keyframes, :3, 3] - points[tracks]
    descriptors = mean(np.concatenate([view.descriptors for view in views])[used])
    pixel_sizes = np.array([view.features.pixel_size for view in views])[sightings.keyframes]
    residuals = sightings.errors(points[tracks], poses)
    errors = mean(residuals * pixel_sizes)
    keep = np.linalg.norm(spreads, axis=1) < _VAGUEST * np.linalg.norm(mean(to_cameras), axis=1)
    keep &= mean(residuals) < _TOLERANCE  # without its outliers, a track may meet behind a camera
    keep &= (lengths > 2) | (2 * (descriptors**2).sum(1) - 1 > _ALIKE_PAIR)
    mine = np.flatnonzero(keep[tracks] & np.isin(sightings.keyframes, own))
    each = views[0].features.descriptors.shape[1] + _BYTES_A_LANDMARK
    keep = _afford(sightings.keyframes[mine], tracks[mine], lengths, each, budget)
    kept = keep[tracks]
    return {
        "positions": points[keep],
        "descriptors": stored_descriptors(descriptors[keep], views[0].features.descriptors.dtype),
        "footprints": mean(to_cameras / sightings.focals[:, None])[keep],
        "spreads": spreads[keep].astype(np.float32),
        "errors": errors[keep],
        "offsets": np.searchsorted(sightings.keyframes[kept], np.arange(len(views) + 1)),
        "seen": renumber(tracks[kept]).astype(np.int32),
        "observations": np.concatenate([_observations(view) for view in views])[used[kept]],
    }


def _afford(keyframes: np.ndarray, tracks: np.ndarray, lengths: np.ndarray, each: int, budget: int) -> np.ndarray:
    """A mask of the sighted `tracks` that fit the budget at `each` bytes. Keyframes take turns, longest track first."""
    order = np.lexsort((-lengths[tracks], keyframes))
    turns = np.full(len(lengths), np.inf)
    np.minimum.at(turns, tracks[order], np.arange(len(order)) - keyframes.searchsorted(keyframes[order]))
    queue, costs = np.argsort(turns, kind="stable"), each + _BYTES_A_SIGHTING * np.bincount(tracks, None, len(lengths))
    keep = np.isfinite(turns)
    keep[queue[costs[queue].cumsum() > budget]] = False
    return keep


def _observations(view: View) -> np.ndarray:
    camera = view.features.camera
    assert camera is not None
    return np.rint((view.pixels + 0.5) * FULL_SIDE / (camera.width, camera.height)).clip(1, FULL_SIDE).astype(np.uint16)
