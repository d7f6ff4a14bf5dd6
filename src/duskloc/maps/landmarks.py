"""The 3-D points of a map, and which keyframes see them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from duskloc.maps.paged import PagedArray, Table

MISSES_TO_RETIRE = 3
FULL_SIDE = 65535  # the far edge of the image, in `Landmarks.observations`


@dataclass(frozen=True, eq=False)
class Landmarks:
    """On a large map a `Table` is paged, so gather its rows with `take`."""

    positions: Table  # (L, 3) float64 metres in the map
    descriptors: Table  # (L, D) like `Features.descriptors`: the mean over the keyframes that see it
    footprints: Table  # (L, 3) float32: points to where it is seen from; as long as a pixel of a `View` is there
    spreads: Table  # (L, 3) float32 metres: one standard deviation along the least certain direction
    errors: Table  # (L,) float32 mean reprojection error, in pixels of the keyframes
    ids: Table  # (L,) int64: unlike its row, a landmark's id never changes, and no other landmark gets it
    counts: Table  # (L, 2) uint8: the added runs that found it, and those since the last of them that missed it
    offsets: np.ndarray  # (K + 1,) int64: keyframe k sees `seen[offsets[k]:offsets[k + 1]]`
    seen: np.ndarray  # (O,) int32 rows of the landmarks; a retired landmark is seen by no keyframe
    observations: Table  # (O, 2) uint16: where it is seen, from 0 to `FULL_SIDE` across the image; 0, 0 if unknown
    up: np.ndarray  # (3,) the direction of the map that points to the top of the image in every descriptor
    doubt: np.ndarray  # (2,) metres and radians: the error that solving has left in the keyframes' poses

    def seen_by(self, keyframe: int) -> np.ndarray:
        return self.seen[self.offsets[keyframe] : self.offsets[keyframe + 1]]

    def seen_by_any(self, keyframes: Iterable[int]) -> np.ndarray:
        """With a repeat for each further keyframe that sees a landmark."""
        return np.concatenate([self.seen[:0], *map(self.seen_by, keyframes)])

    def stability(self, rows: np.ndarray) -> np.ndarray:
        """The chance that each is still there, 0.5 with no evidence. A recent miss outweighs many older finds."""
        found, missed = self.counts.take(rows, 0).astype(np.float32).T
        return (found + 1) / (found + 2) / (1 + missed)

    def is_retired(self) -> np.ndarray:
        return self.counts[:][:, 1] >= MISSES_TO_RETIRE

    def count_seen(self, chosen: np.ndarray) -> np.ndarray:
        """(K,) how many each keyframe sees of the landmarks in a mask."""
        return np.diff(np.flatnonzero(chosen[self.seen]).searchsorted(self.offsets))

    def without_retired(self) -> "Landmarks":
        retired = self.is_retired()
        return self.keeping(~retired[self.seen]) if retired.any() else self

    def keeping(self, sightings: np.ndarray) -> "Landmarks":
        """With only the entries of `seen` that are in a mask."""
        stored, rows, seen = self.observations, cache(lambda: np.flatnonzero(sightings)), self.seen[sightings]

        def fill(first: int, out: np.ndarray) -> None:
            out[:] = stored.take(rows()[first : first + len(out)], 0)

        counts = [np.count_nonzero(own) for own in np.split(sightings, self.offsets[1:-1])]
        observations = PagedArray(stored.dtype, (2,), [len(seen)], [fill])
        return replace(self, offsets=np.cumsum([0, *counts]), seen=seen, observations=observations)


OF_EACH_LANDMARK = "positions", "descriptors", "footprints", "spreads", "errors", "ids", "counts"
