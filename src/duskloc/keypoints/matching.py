"""Comparing local descriptors. Unrelated ones have a cosine similarity near zero, whatever the extractor."""

import numpy as np

Matches = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows of the first set, rows of the second, similarities

# DuskNet's descriptors are 32 complex numbers, trained so that each spins this many times as fast as the image rolls.
SPINS = np.repeat([0, 1, 2, 3], [10, 11, 7, 4])
_SPINNING = {"dusknet"}  # the methods whose descriptors do that; a map records no more than the method and its model


def rolled(descriptors: np.ndarray, angle: float) -> np.ndarray:
    """DuskNet's unit descriptors as they would be if the image were turned clockwise by `angle`."""
    return (descriptors.view(np.complex64) * np.exp(1j * angle * SPINS).astype(np.complex64)).view(np.float32)


def upright(descriptors: np.ndarray, roll: float, extractor: str) -> np.ndarray:
    """Unit descriptors as the camera would have got them without its `roll`. SIFT and ORB see to that themselves."""
    return rolled(descriptors, -roll) if extractor.partition(":")[0] in _SPINNING else descriptors


def unit_descriptors(stored: np.ndarray) -> np.ndarray:
    """(N, D) float32 of about unit length, from `Features.descriptors`."""
    if stored.dtype == np.uint8:
        return (np.unpackbits(stored, axis=1) - np.float32(0.5)) * np.float32((2 * stored.shape[1]) ** -0.5)
    return stored * np.float32(1 / 127)


def stored_descriptors(vectors: np.ndarray, dtype: np.dtype | type = np.int8) -> np.ndarray:
    """The inverse of `unit_descriptors`, for vectors of any length."""
    if dtype == np.uint8:
        return np.packbits(vectors > 0, axis=1)
    lengths = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))[:, None]
    return np.rint(vectors * (127 / (lengths + 1e-12))).astype(np.int8)


def similar_pairs(first: np.ndarray, second: np.ndarray, threshold: float) -> Matches:
    """Every pair of unit descriptors that is more similar than `threshold`."""
    similarities = (first @ second.T).ravel()
    found = np.flatnonzero(similarities > threshold)
    rows, columns = np.divmod(found, max(len(second), 1))
    return rows, columns, similarities[found]


def best_of_each(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A mask of the one highest score in each group."""
    size = groups.max(initial=-1) + 1
    best, winner = np.full(size, -np.inf, scores.dtype), np.zeros(size, np.int64)
    np.maximum.at(best, groups, scores)
    tied = np.flatnonzero(scores == best[groups])
    winner[groups[tied]] = tied
    return winner[groups] == np.arange(len(groups))


def mutual(rows: np.ndarray, columns: np.ndarray, similarities: np.ndarray) -> Matches:
    """The pairs whose two sides each like the other best."""
    keep = best_of_each(rows, similarities) & best_of_each(columns, similarities)
    return rows[keep], columns[keep], similarities[keep]
