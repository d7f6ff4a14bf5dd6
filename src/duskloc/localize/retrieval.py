"""Retrieval that discounts what a map's keyframes have in common, such as the building's style."""

import numpy as np
from scipy.linalg import blas, cholesky, lapack

from duskloc.maps.index import PlaceIndex

_SAMPLES = 4096  # keyframes that tell how the descriptors are spread


class Retrieval:
    """Place descriptors X are whitened by (I + XᵀX)^-½: the more keyframes share a trait, the less it counts."""

    def __init__(self, places: np.ndarray) -> None:
        step = -(-len(places) // _SAMPLES)
        sample = np.nan_to_num(places[::step]).clip(-1, 1)
        spread = np.eye(places.shape[1], dtype=np.float32) + step * (sample.T @ sample)
        self._whitening = lapack.strtri(cholesky(spread, lower=True), lower=True)[0]
        whitened = blas.strmm(1.0, self._whitening, places.T, lower=True).T  # half the work of a full product
        whitened /= np.sqrt(np.einsum("kp,kp->k", whitened, whitened))[:, None] + 1e-12
        self._index = PlaceIndex(whitened)

    def __call__(self, place: np.ndarray, count: int) -> np.ndarray:
        """Keyframes, the most similar first."""
        return self._index.search(self._whitening @ place, count)[0]
