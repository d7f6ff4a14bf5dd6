"""A place descriptor from local ones (VLAD), with a fixed codebook in place of a trained one."""

from functools import cache

import numpy as np

LENGTH = 2048


def aggregate(descriptors: np.ndarray) -> np.ndarray:
    """(2048,) float32 of unit length, from (N, D) unit descriptors. With none, it is like no other place."""
    words = _codebook(descriptors.shape[1])
    # The image's own mean stands in for the mean of all descriptors, which only training data could give.
    centred = descriptors - descriptors.sum(0) / max(len(descriptors), 1)
    members = np.eye(len(words), dtype=np.float32)[(centred @ words.T).argmax(1)]
    sums = members.T @ centred
    sums -= (sums * words).sum(1, keepdims=True) * words  # every image's sums point along their words
    place = (np.sign(sums) * np.sqrt(np.abs(sums))).ravel() + np.float32(1e-6)
    return place / np.linalg.norm(place)


@cache
def _codebook(width: int) -> np.ndarray:
    """Random directions. Maps depend on them, and only NumPy's legacy generator promises the same stream for ever."""
    words = np.random.RandomState(0).standard_normal((LENGTH // width, width)).astype(np.float32)
    return words / np.linalg.norm(words, axis=1, keepdims=True)
