"""Follows keypoints from keyframe to keyframe, by their looks alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from duskloc.keypoints.matching import stored_descriptors
from duskloc.keypoints.view import View
from duskloc.mapping.parallel import in_parallel
from duskloc.mapping.sightings import Sightings
from duskloc.mapping.triangulate import renumber
from duskloc.process.progress import track

ENOUGH_MATCHES = 12
KEYPOINTS = 700  # the strongest of a keyframe
_SIMILAR, _MARGIN = 0.68, 0.04  # a match looks this alike, and this much more so than the next best
_EPIPOLAR = 1.5  # pixels of a `View`
_SPAN, _SHORT_SPAN, LONG_DRIVE = 16, 10, 4000  # keyframes; the solver's memory grows with the length of tracks
_GRID, _A_CELL = 3, 12  # a keyframe keeps the longest few tracks in each cell of its image


@dataclass(frozen=True, eq=False)
class Observations:
    keyframes: np.ndarray  # (O,)
    tracks: np.ndarray  # (O,)
    pixels: np.ndarray  # (O, 2) in the frame
    depths: np.ndarray  # (O,) metres along z; 0 where unknown

    @classmethod
    def join(cls, parts: Sequence["Observations"]) -> "Observations":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, which: np.ndarray | slice) -> "Observations":
        return Observations(*(getattr(self, field.name)[which] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.keyframes)


def distinct_matches(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(M, 2) rows of two sets of unit descriptors that like each other best, with no close rival."""
    if min(len(first), len(second)) < ENOUGH_MATCHES:
        return np.zeros((0, 2), np.int64)
    similarities = first @ second.T
    columns = similarities.argmax(1)
    best = similarities[np.arange(len(first)), columns]
    rows = np.flatnonzero((best > _SIMILAR) & (best >= similarities.max(0)[columns]))
    similarities[rows, columns[rows]] = -1
    rows = rows[best[rows] > similarities.max(1)[rows] + _MARGIN]
    return np.column_stack([rows, columns[rows]])


def match(views: Sequence[View], pairs: np.ndarray, threads: int) -> list[np.ndarray]:
    """For each pair, (M, 2) keypoints that some motion of the camera explains; none unless there are enough."""
    view = lru_cache(32)(views.__getitem__)

    def verified(pair: list[int]) -> np.ndarray:
        first, second = map(view, pair)
        found = distinct_matches(first.descriptors[:KEYPOINTS], second.descriptors[:KEYPOINTS])
        if len(found) >= ENOUGH_MATCHES:
            points = first.points[found[:, 0]], second.points[found[:, 1]]
            fits = cv2.findFundamentalMat(*points, cv2.FM_RANSAC, _EPIPOLAR, 0.99, 200)[1]
            found = found[:0] if fits is None else found[fits.ravel() > 0]
        return (found if len(found) >= ENOUGH_MATCHES else found[:0]).astype(np.int16)

    return list(in_parallel(verified, track(pairs.tolist(), "Following keypoints"), threads))


def follow(
    views: Sequence[View], depth: Callable[[int], np.ndarray | None], pairs: np.ndarray, matches: list[np.ndarray]
) -> tuple[Observations, list[np.ndarray]]:
    """A spread of the longest tracks, in the order of the keyframes, and each keyframe's descriptors of them."""
    count = len(views) * KEYPOINTS
    ends = (found + KEYPOINTS * pair.astype(np.int32) for pair, found in zip(pairs, matches, strict=True))
    links = np.concatenate([np.zeros((0, 2), np.int32), *ends])
    groups = connected_components(coo_matrix((np.ones(len(links), bool), links.T), (count, count)))[1]
    linked = np.flatnonzero(np.bincount(groups)[groups] > 1)
    keyframes, keypoints = np.divmod(linked, KEYPOINTS)
    tracks = _cut(groups[linked].astype(np.int64), _SPAN if len(views) < LONG_DRIVE else _SHORT_SPAN)
    lengths, starts = np.bincount(tracks), np.searchsorted(keyframes, np.arange(len(views) + 1))
    chosen, parts, descriptors = np.zeros(len(lengths), bool), [], []
    for keyframe, view in enumerate(views):
        own, rows = (each[starts[keyframe] : starts[keyframe + 1]] for each in (tracks, keypoints))
        once = np.unique(own, return_index=True)[1]
        own, rows = own[once], rows[once]
        cells = np.floor((view.points[rows] - view.centre + view.reach) / view.reach * _GRID / 2) @ (1, _GRID)
        order = np.lexsort((rows, -lengths[own], ~chosen[own], cells))
        order = order[np.arange(len(order)) - np.searchsorted(cells[order], cells[order]) < _A_CELL]
        chosen[own[order]] |= lengths[own[order]] > 1
        own, rows = own[chosen[own]], rows[chosen[own]]
        depths = Sightings.of([view], [depth(keyframe)]).depths
        parts.append(Observations(np.full(len(own), keyframe), own, view.pixels[rows], depths[rows]))
        descriptors.append(stored_descriptors(view.descriptors[rows]))
    seen = Observations.join(parts)
    return Observations(seen.keyframes, renumber(seen.tracks), seen.pixels, seen.depths), descriptors


def _cut(groups: np.ndarray, span: int) -> np.ndarray:
    """Tracks of at most `span` sightings. They end at different keyframes, so that none is a weak link."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(groups)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    stagger = np.where(np.bincount(groups)[groups] > span, groups % span, 0)
    return renumber(groups * len(groups) + (ranks + stagger) // span)
