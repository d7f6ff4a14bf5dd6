"""From matches between keyframes to 3-D points, all tracks at once."""

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix
from scipy.sparse.csgraph import connected_components

from duskloc.keypoints.matching import best_of_each
from duskloc.mapping.sightings import Sightings

_ROUNDS, _GUESSES = 4, 3


def sum_by(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """(count, ...) sums of the (N, ...) values in each group."""
    members = csr_matrix((np.ones(len(groups), values.dtype), (groups, np.arange(len(groups)))), (count, len(groups)))
    return (members @ values.reshape(len(values), np.prod(values.shape[1:], dtype=int))).reshape(-1, *values.shape[1:])


def triangulate(
    sightings: Sightings, tracks: np.ndarray, map_from_cameras: np.ndarray, passes: int = 2
) -> tuple[np.ndarray, np.ndarray]:
    """The (T, 3) points nearest to the rays and depths of each track, and their (T, 3, 3) information at 1 px."""
    poses, count = map_from_cameras[sightings.keyframes], tracks.max(initial=-1) + 1
    centres, rays = poses[:, :3, 3], np.einsum("nij,nj->ni", poses[:, :3, :3], sightings.rays)
    anchors = centres + rays * sightings.depths[:, None]
    along = rays[:, :, None] * rays[:, None] / np.einsum("ni,ni->n", rays, rays)[:, None, None]
    from_depth = along * sightings.depth_weights[:, None, None] ** 2
    distances = np.where(sightings.depths > 0, sightings.depths, 2.0)
    for _ in range(passes):  # a pixel is worth more metres far away, and how far is known after the first pass
        each = (np.eye(3) - along) * (sightings.focals / distances)[:, None, None] ** 2 + from_depth
        information = sum_by(tracks, each, count) + 1e-6 * np.eye(3)
        pull = sum_by(tracks, np.einsum("nij,nj->ni", each, anchors - centres[:1]), count)
        points = np.linalg.solve(information, pull[..., None])[..., 0] + centres[:1]
        distances = np.maximum(np.linalg.norm(points[tracks] - centres, axis=1), 0.1)
    return points, information


def find_tracks(sightings: Sightings, links: np.ndarray, map_from_cameras: np.ndarray, tolerance: float) -> np.ndarray:
    """(O,) a track's number for each sighting that agrees with others on a point, else -1. `links` is (M, 2).

    One false link joins two points' tracks. So each connected group keeps the sightings that fit the best of a few
    of its links, and what is left over is grouped again.
    """
    rng, tracks = np.random.default_rng(0), np.full(len(sightings), -1)
    for _ in range(_ROUNDS):
        links = links[(tracks[links] < 0).all(1)]
        if not len(links):
            break
        members, ends = np.unique(links, return_inverse=True)
        ends, linked = ends.reshape(-1, 2), sightings[members]
        count, groups = connected_components(coo_matrix((np.ones(len(ends)), ends.T), (len(members),) * 2))
        baselines = np.linalg.norm(np.diff(map_from_cameras[linked.keyframes[ends], :3, 3], axis=1)[:, 0], axis=1)
        best, errors = np.full(count, -1.0), np.full(len(members), np.inf)
        for _ in range(_GUESSES):
            guess = ends[best_of_each(groups[ends[:, 0]], (baselines + 0.02) * rng.random(len(ends)))].ravel()
            tried = linked.errors(
                triangulate(linked[guess], groups[guess], map_from_cameras, 1)[0][groups], map_from_cameras
            )
            support = np.bincount(groups, np.maximum(1 - (tried / (2 * tolerance)) ** 2, 0))
            errors = np.where((support > best)[groups], tried, errors)
            best = np.maximum(best, support)
        close = np.flatnonzero(errors < 2 * tolerance)
        close = close[_once_a_keyframe(groups[close], linked.keyframes[close], errors[close])]
        close = close[np.bincount(groups[close], minlength=count)[groups[close]] > 1]
        tracks[members[close]] = tracks.max() + 1 + groups[close]
    return tracks


def renumber(tracks: np.ndarray) -> np.ndarray:
    """The same grouping, numbered from 0 with no gaps."""
    return np.unique(tracks, return_inverse=True)[1]


def _once_a_keyframe(groups: np.ndarray, keyframes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return best_of_each(renumber(groups.astype(np.int64) * (keyframes.max(initial=0) + 1) + keyframes), -errors)
