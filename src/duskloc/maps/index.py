"""Finds the keyframes whose place descriptors are most like a frame's."""

import faiss
import numpy as np

EXACT_KEYFRAMES = 4096  # up to here, comparing with every keyframe takes about a millisecond
SHORTLIST = 1024
BLOCK = 2048  # rows converted at a time, so that a large map is never copied whole


class PlaceIndex:
    """Exact on a small map. On a large one, one bit a dimension picks a shortlist, which is then ranked exactly.

    Neither form needs training, so the index is made when the map is opened and no file of FAISS's is ever parsed.
    """

    def __init__(self, places: np.ndarray) -> None:
        """`places` is (K, P), each of unit length."""
        self._places = places
        count, width = places.shape
        self.exact = count <= EXACT_KEYFRAMES or width < 128  # fewer bits than that rank too coarsely
        if self.exact:
            self._floats = faiss.IndexFlatIP(width)
            self._floats.add(np.ascontiguousarray(places, np.float32))
        else:
            self._centre = np.nanmean(places[:: count // BLOCK], axis=0, dtype=np.float32)
            self._bits = faiss.IndexBinaryFlat(8 * len(self._signs(places[0])))
            for first in range(0, count, BLOCK):
                self._bits.add(self._signs(places[first : first + BLOCK]))

    def search(self, place: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """At most `count` keyframes and their cosine similarities, best first. None for a descriptor with a NaN."""
        place, count = np.ascontiguousarray(place, np.float32), min(count, len(self._places))
        if count < 1 or not np.isfinite(place).all():
            return np.zeros(0, np.int64), np.zeros(0, np.float32)
        if self.exact:
            similarities, keyframes = (found[0] for found in self._floats.search(place[None], count))
        else:
            length = min(max(SHORTLIST, 4 * count), len(self._places))
            shortlist = np.sort(self._bits.search(self._signs(place)[None], length)[1][0])
            scores = self._places[shortlist] @ place
            best = np.argsort(-scores, kind="stable")[:count]
            keyframes, similarities = shortlist[best], scores[best]
        real = (keyframes >= 0) & np.isfinite(similarities)  # FAISS pads with -1, which would index the last keyframe
        return keyframes[real], similarities[real]

    def _signs(self, places: np.ndarray) -> np.ndarray:
        return np.packbits(places > self._centre, axis=-1)
