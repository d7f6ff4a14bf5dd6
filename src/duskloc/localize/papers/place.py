"""Place recognition for cameras with no calibration: retrieval, then re-ranking by matches that move together."""

import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import separation
from duskloc.keypoints.matching import unit_descriptors
from duskloc.localize.papers.keyframe import keyframe_fix
from duskloc.maps import Map
from duskloc.maps.index import PlaceIndex
from duskloc.types import Features, Fix, Refusal

# A match counts when it has COMPANIONS: others within REACH whose offset from it changed by less than STRAIN.
COMPANIONS = 3
REACH = 0.17  # of the image's diagonal
STRAIN = 0.35  # of the offset's length
MOST_KEYPOINTS = 330  # all of DINOv2's patches, or the strongest keypoints: more would agree by chance
# Unrelated scenes rarely reach these. Keypoints come in clusters, which agree by chance more than patches do.
LEAST_FOR_PATCHES, LEAST_FOR_KEYPOINTS = 6.0, 30.0
RIVAL_SHARE, RIVAL_DEVIATIONS = 0.9, 6  # a keyframe this well supported and this far away makes a view ambiguous
METRES_PER_RADIAN = 2.0


class PlaceLocator:
    def __init__(self, map_: Map, config: Config) -> None:
        if map_.appearance is None:
            raise DusklocError("this map keeps no image features: build it with localize.method set to place")
        self._map, self._appearance = map_, map_.appearance
        self._index, self._candidates = PlaceIndex(map_.places), config.localize.candidates
        self._least = LEAST_FOR_PATCHES if config.features.method == "dinov2" else LEAST_FOR_KEYPOINTS

    def __call__(self, features: Features) -> Fix | Refusal:
        keyframes, _ = self._index.search(features.place, self._candidates)
        if not len(keyframes) or len(features.keypoints) < self._least:
            return Refusal.BLANK
        query = _prepare(features.keypoints, features.descriptors)
        support = np.array([_support(*query, *self._keyframe(keyframe)) for keyframe in keyframes])
        if support.max() < self._least:
            return Refusal.NO_MATCH
        shares, poses = support / support.max(), self._map.map_from_cameras[keyframes]
        metres, radians = separation(poses[:, None], poses[None])
        # Neighbouring keyframes are often nearly tied, and the one in their middle is the best guess.
        best = ((metres + METRES_PER_RADIAN * radians) @ shares**8).argmin()
        fix = keyframe_fix(self._map, keyframes[best])
        if ((shares > RIVAL_SHARE) & (metres[best] > RIVAL_DEVIATIONS * fix.covariance[0, 0] ** 0.5)).any():
            return Refusal.AMBIGUOUS
        return fix

    def _keyframe(self, keyframe: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(*self._appearance.offsets[keyframe : keyframe + 2])
        return _prepare(self._appearance.keypoints[rows], self._appearance.descriptors[rows])


def _prepare(keypoints: np.ndarray, descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions as complex numbers in image diagonals, whatever the camera's resolution, and unit descriptors."""
    diagonal = np.linalg.norm(keypoints.max(0, initial=1))
    points = (keypoints[:, 0] + 1j * keypoints[:, 1]) / diagonal
    return points[:MOST_KEYPOINTS], unit_descriptors(descriptors[:MOST_KEYPOINTS])


def _support(points: np.ndarray, descriptors: np.ndarray, their_points: np.ndarray, theirs: np.ndarray) -> float:
    """The summed similarity of the mutual matches that agree with their neighbours."""
    if not len(theirs):
        return 0.0
    similarities = descriptors @ theirs.T
    partners = similarities.argmax(1)
    rows = np.flatnonzero(similarities.argmax(0)[partners] == np.arange(len(partners)))
    starts, moves = points[rows], their_points[partners[rows]] - points[rows]
    offsets = np.abs(starts[:, None] - starts)
    together = (offsets < REACH) & (np.abs(moves[:, None] - moves) < STRAIN * offsets)
    return float(similarities[rows, partners[rows]] @ (together.sum(1) >= COMPANIONS))
