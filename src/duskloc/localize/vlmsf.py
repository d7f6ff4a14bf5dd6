"""VLMSF: three fused similarities screen the keyframes, and VGG-16's cosine ranks those that survive."""

import cv2
import faiss
import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import separation
from duskloc.localize.geometric import AMBIGUOUS
from duskloc.localize.keyframe import keyframe_fix
from duskloc.maps import Map
from duskloc.types import Features, Fix

RATIO = 0.8  # Lowe's test
SLACK = 0.03  # of the keyframe's extent: how far a match may stray from the common motion
HALF_SIMILAR = 8  # matches. Views of other buildings have up to about as many; 17 reach the paper's 0.68.
BLANK = 0.9  # share of the pixels in one bin of the histogram
TWIN_COSINE, TWIN_DEVIATIONS = 0.01, 3  # a keyframe this nearly as similar and this far away is a twin


class VlmsfLocator:
    def __init__(self, map_: Map, config: Config) -> None:
        if map_.appearance is None or not map_.appearance.phashes.size:
            raise DusklocError("localize.method vlmsf needs a map built with features.method vlmsf, as in preset paper")
        self._map, self._appearance = map_, map_.appearance
        self._config, self._candidates = config.vlmsf, config.localize.candidates

    def __call__(self, features: Features) -> Fix | str:
        cosines = self._map.places @ features.place
        if not np.isfinite(cosines).any() or features.histogram.max() > BLANK:
            return "the image is blank"
        hashes = hash_similarity(features.phash, self._appearance.phashes)
        histograms = histogram_similarity(features.histogram, self._appearance.histograms)
        # The first survivor in order of cosine is the survivor with the best cosine, so few keyframes need matching.
        for rank, keyframe in enumerate(np.argsort(-cosines, kind="stable")):
            orb = self._orb(features, keyframe) if rank < self._candidates else 0.0
            threshold = self._config.fusion_threshold
            if fuse((orb, hashes[keyframe], histograms[keyframe]), threshold) >= threshold:
                break
        else:
            return "no keyframe is similar to this view"
        fix = keyframe_fix(self._map, keyframe)
        if not self._config.confirm:
            return fix
        if orb < threshold and hashes[keyframe] < self._config.final_threshold:
            return f"no keyframe is confirmed (the best has ORB similarity {orb:.2f} and hash {hashes[keyframe]:.2f})"
        rivals = self._map.map_from_cameras[abs(cosines - cosines[keyframe]) < TWIN_COSINE]
        if (separation(rivals, fix.map_from_camera)[0] > TWIN_DEVIATIONS * fix.covariance[0, 0] ** 0.5).any():
            return AMBIGUOUS
        return fix

    def _orb(self, features: Features, keyframe: int) -> float:
        rows = slice(*self._appearance.offsets[keyframe : keyframe + 2])
        theirs = self._appearance.keypoints[rows], self._appearance.descriptors[rows]
        return orb_similarity(features.keypoints, features.descriptors, *theirs)


def fuse(similarities: tuple[float, float, float], threshold: float) -> float:
    """The paper's rule: the greatest if it reaches the threshold, or else the least."""
    return max(similarities) if max(similarities) >= threshold else min(similarities)


def hash_similarity(phash: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of equal bits, for each of (K, 8) `others`."""
    return 1 - np.unpackbits(phash ^ others, axis=1).mean(1)


def histogram_similarity(histogram: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The overlap with each of (K, bins) `others`."""
    return np.minimum(histogram, others).sum(1)


def orb_similarity(points: np.ndarray, bits: np.ndarray, their_points: np.ndarray, their_bits: np.ndarray) -> float:
    """From 0 towards 1 with the number of distinct matches that one shift, turn and zoom explain."""
    if min(len(bits), len(their_bits)) < 2:
        return 0.0
    distances, partners = faiss.knn_hamming(np.ascontiguousarray(bits), np.ascontiguousarray(their_bits), 2)
    rows = np.flatnonzero(distances[:, 0] < RATIO * distances[:, 1])
    partners, first = np.unique(partners[rows, 0], return_index=True)
    if len(partners) < 3:
        return 0.0
    slack = SLACK * float(their_points.max())
    motion, agree = cv2.estimateAffinePartial2D(
        points[rows[first]], their_points[partners], ransacReprojThreshold=slack
    )
    count = 0 if motion is None else int(agree.sum())
    return count / (count + HALF_SIMILAR)
