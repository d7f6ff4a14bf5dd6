"""Retrieval that discounts what all of a map's keyframes have in common, such as the building's style."""

import numpy as np

from duskloc.maps.index import PlaceIndex

_SAMPLES, _COMPONENTS = 512, 128
_BLOCK = 2048  # rows whitened at a time, so that a large map is copied only once


class Retrieval:
    """Place descriptors are whitened, in part, along the map's main components. Fewer keyframes whiten less."""

    def __init__(self, places: np.ndarray) -> None:
        sample = np.nan_to_num(places[:: -(-len(places) // _SAMPLES)])
        energies, mixtures = (values[..., -_COMPONENTS:] for values in np.linalg.eigh(sample @ sample.T))
        energies = np.maximum(energies, 1e-4)
        self._components = mixtures.T @ sample / np.sqrt(energies)[:, None]
        self._damping = 1 - (1 + energies) ** -0.5
        whitened = np.empty(places.shape, np.float32)
        for first in range(0, len(places), _BLOCK):
            whitened[first : first + _BLOCK] = self._whiten(places[first : first + _BLOCK])
        self._index = PlaceIndex(whitened)

    def __call__(self, place: np.ndarray, count: int) -> np.ndarray:
        """Keyframes, the most similar first."""
        return self._index.search(self._whiten(place), count)[0]

    def _whiten(self, places: np.ndarray) -> np.ndarray:
        whitened = places - (places @ self._components.T * self._damping) @ self._components
        return whitened / (np.linalg.norm(whitened, axis=-1, keepdims=True) + 1e-12)
