"""Finds the keyframes whose place descriptors are most like a frame's."""

import faiss
import numpy as np

EXACT_KEYFRAMES = 4096  # up to here, a copy of every descriptor is small and takes under a millisecond to search
SPARE = 64  # keyframes beyond those asked for, in case rounding has changed their order


class PlaceIndex:
    """Exact on a small map. On a large one, a byte for each dimension picks a shortlist, which is ranked exactly.

    Either is made in a moment when the map is opened, so no file of FAISS's is ever parsed.
    """

    def __init__(self, places: np.ndarray) -> None:
        """`places` is (K, P), each of unit length."""
        self._places = np.ascontiguousarray(places, np.float32)
        self.exact = len(places) <= EXACT_KEYFRAMES
        self._index = faiss.index_factory(places.shape[1], "Flat" if self.exact else "SQ8", faiss.METRIC_INNER_PRODUCT)
        self._index.train(self._places)  # which only finds each dimension's range
        self._index.add(self._places)

    def search(self, place: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """At most `count` keyframes and their cosine similarities, best first; none if `place` has a NaN."""
        place = np.ascontiguousarray(place, np.float32)
        shortlist = self._index.search(place[None], count + SPARE)[1][0]
        shortlist = np.sort(shortlist[shortlist >= 0])  # FAISS pads with -1, which would index the last keyframe
        similarities = self._places[shortlist] @ place
        best = np.argsort(-similarities, kind="stable")[:count]
        best = best[np.isfinite(similarities[best])]
        return shortlist[best], similarities[best]
