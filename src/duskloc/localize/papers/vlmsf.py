"""VLMSF: three fused similarities screen the keyframes, and VGG-16's cosine ranks those that survive."""

import cv2
import faiss
import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import separation
from duskloc.localize.papers.keyframe import keyframe_fix
from duskloc.maps import Map
from duskloc.types import Features, Fix, Refusal

RATIO = 0.8  # Lowe's test
SLACK = 0.04  # radians that a match may stray from the common motion
MOST_SHIFT, MOST_ZOOM = 0.3, 0.2  # radians, and zoom or roll as a fraction: beyond, it is another standpoint
HALF_SIMILAR = 8  # matches. Views of other buildings have up to about as many; 17 reach the paper's 0.68.
BLANK = 0.9  # share of the pixels in one bin of the histogram
# A winner stands out when its cosine leads those of so many other views by this. Strange rooms lead by half as much.
LEAD, FEWEST_OTHER_VIEWS = 0.08, 100
OTHER_METRES, OTHER_RADIANS = 1.0, 0.3  # beyond either, a keyframe is another view
TWIN_COSINE, TWIN_DEVIATIONS = 0.9, 3  # a keyframe this like the winner, and this far from it, is its twin


class VlmsfLocator:
    def __init__(self, map_: Map, config: Config) -> None:
        if map_.appearance is None or not map_.appearance.phashes.size:
            raise DusklocError("localize.method vlmsf needs a map built with features.method vlmsf, as in preset paper")
        self._map, self._appearance = map_, map_.appearance
        self._config, self._candidates = config.vlmsf, config.localize.candidates

    def __call__(self, features: Features) -> Fix | Refusal:
        cosines = self._map.places @ features.place
        if not np.isfinite(cosines).any() or features.cues["histogram"].max() > BLANK:
            return Refusal.BLANK
        hashes = hash_similarity(features.cues["phash"], self._appearance.phashes)
        histograms = histogram_similarity(features.cues["histogram"], self._appearance.histograms)
        # The first survivor in order of cosine is the survivor with the best cosine, so few keyframes need matching.
        order, threshold = np.argsort(-cosines, kind="stable"), self._config.fusion_threshold
        for rank, keyframe in enumerate(order):
            orb = self._orb(features, keyframe) if rank < self._candidates else 0.0
            if fuse((orb, hashes[keyframe], histograms[keyframe]), threshold) >= threshold:
                break
        else:
            return Refusal.NO_MATCH
        fix = keyframe_fix(self._map, keyframe)
        if not self._config.confirm:
            return fix
        if orb < threshold and hashes[keyframe] < self._config.final_threshold and not self._leads(fix, cosines):
            return Refusal.UNCONFIRMED
        return Refusal.AMBIGUOUS if self._has_twin(fix, order[: self._candidates]) else fix

    def _leads(self, fix: Fix, cosines: np.ndarray) -> bool:
        metres, radians = separation(self._map.map_from_cameras, fix.map_from_camera)
        others = cosines[(metres > OTHER_METRES) | (radians > OTHER_RADIANS)]
        return len(others) >= FEWEST_OTHER_VIEWS and bool(cosines[fix.keyframe] - others.max() > LEAD)

    def _has_twin(self, fix: Fix, rivals: np.ndarray) -> bool:
        alike = rivals[self._map.places[rivals] @ self._map.places[fix.keyframe] > TWIN_COSINE]
        metres, _ = separation(self._map.map_from_cameras[alike], fix.map_from_camera)
        return bool((metres > TWIN_DEVIATIONS * fix.covariance[0, 0] ** 0.5).any())

    def _orb(self, features: Features, keyframe: int) -> float:
        rows = slice(*self._appearance.offsets[keyframe : keyframe + 2])
        points, theirs, camera = features.keypoints, self._appearance.keypoints[rows], self._map.camera(keyframe)
        if features.camera and camera:
            points, theirs = features.camera.unproject(points), camera.unproject(theirs)
        else:  # taken for one camera that sees about a radian
            extent = np.vstack([points, theirs]).max(0, initial=1)
            points, theirs = ((pixels - extent / 2) / extent.max() for pixels in (points, theirs))
        return orb_similarity(points, features.descriptors, theirs, self._appearance.descriptors[rows])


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
    """From 0 towards 1 with the number of distinct matches that one small motion explains. Points are rays."""
    if min(len(bits), len(their_bits)) < 2:
        return 0.0
    distances, partners = faiss.knn_hamming(np.ascontiguousarray(bits), np.ascontiguousarray(their_bits), 2)
    rows = np.flatnonzero(distances[:, 0] < RATIO * distances[:, 1])
    partners, first = np.unique(partners[rows, 0], return_index=True)
    if len(partners) < 3:
        return 0.0
    ours, theirs = (np.asarray(rays, np.float32) for rays in (points[rows[first]], their_points[partners]))
    motion, agree = cv2.estimateAffinePartial2D(ours, theirs, ransacReprojThreshold=SLACK)
    if motion is None or np.hypot(*motion[:, 2]) > MOST_SHIFT or abs(complex(*motion[:, 0]) - 1) > MOST_ZOOM:
        return 0.0
    return float(agree.sum() / (agree.sum() + HALF_SIMILAR))
