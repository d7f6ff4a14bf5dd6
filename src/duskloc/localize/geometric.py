"""One frame from cold: retrieval proposes places, geometry decides."""

from dataclasses import dataclass

import numpy as np

from duskloc.config import Config
from duskloc.geometry import Pose, separation
from duskloc.localize.alignment import INLIER, Aligner
from duskloc.localize.evidence import FROM_COLD, Evidence
from duskloc.localize.pnp import ransac, refine
from duskloc.maps import Map
from duskloc.maps.index import PlaceIndex
from duskloc.matching import mutual, similar_pairs, unit_descriptors
from duskloc.types import Features, Fix
from duskloc.view import View

AMBIGUOUS = "the view fits more than one place"
UNCALIBRATED = "the camera is not calibrated: publish CameraInfo with a non-zero K, or give a calibration file"

_FEWEST_KEYPOINTS = 12
_SIMILAR = 0.55
_GROUPS, _GROUP_SIZE = 4, 4  # places tried at most, and keyframes matched for each
_COVISIBLE = 0.15  # the share of a keyframe's landmarks that another of its group sees
_ITERATIONS = 1500
_RIVAL_LIKENESS = 0.7  # of the best keyframe's: another place that looks this alike must be ruled out
_RIVAL_SUPPORT = 0.6  # of the best pose's: another pose with this much makes the frame ambiguous
_ELSEWHERE = 0.4, np.radians(12)


@dataclass(frozen=True)
class Search:
    poses: list[Evidence]  # best first; more than one is an ambiguity
    reason: str = ""  # why there is not exactly one


class GeometricLocator:
    def __init__(self, map_: Map, config: Config) -> None:
        self.align = Aligner(map_)
        self._landmarks = self.align.landmarks
        self._index = PlaceIndex(map_.places)
        self._candidates = config.localize.candidates

    def __call__(self, features: Features, exclude: int | None = None) -> Fix | str:
        """A fix, or the reason for none. The keyframe `exclude` is left out of the map."""
        if features.camera is None:
            return UNCALIBRATED
        search = self.search(View(features), exclude=exclude)
        return search.reason or search.poses[0].fix()

    def search(self, view: View, hint: Pose | None = None, exclude: int | None = None) -> Search:
        """Every place that the view may be of. The surroundings of `hint` are tried first."""
        if len(view) < _FEWEST_KEYPOINTS:
            return Search([], f"the image shows nothing to hold on to ({len(view)} keypoints)")
        keyframes, likeness = self._index.search(view.features.place, self._candidates)
        keyframes, likeness = keyframes[keyframes != exclude], likeness[keyframes != exclude]
        rivals = keyframes[likeness - likeness[-1:] >= _RIVAL_LIKENESS * (likeness[:1] - likeness[-1:])]
        if hint is not None:
            near = self.align.keyframes_near(hint)[:_GROUP_SIZE]
            keyframes = np.concatenate([near, keyframes[~np.isin(keyframes, near)]])
        tried: list[Evidence] = []
        for _ in range(_GROUPS):
            if not len(keyframes):
                break
            group = keyframes[self._sharing(keyframes, self._landmarks.seen_by(keyframes[0]), _COVISIBLE)]
            keyframes = keyframes[1:][~np.isin(keyframes[1:], group[:_GROUP_SIZE])]
            evidence = self._propose(view, group[:_GROUP_SIZE], exclude)
            if evidence is None:
                continue
            tried.append(evidence)
            if not evidence.shortfall(FROM_COLD):  # all that is left to do is to look for a twin
                keyframes = keyframes[np.isin(keyframes, rivals)]
                keyframes = keyframes[~self._sharing(keyframes, evidence.alignment.landmarks, 0.02)]
        return _judge(tried)

    def _sharing(self, keyframes: np.ndarray, landmarks: np.ndarray, share: float) -> np.ndarray:
        """A mask of the keyframes that see more than a share of the landmarks."""
        wanted = np.zeros(len(self._landmarks.positions), bool)
        wanted[landmarks] = True
        return np.array([wanted[self._landmarks.seen_by(k)].sum() for k in keyframes]) > share * len(landmarks)

    def _propose(self, view: View, keyframes: np.ndarray, exclude: int | None) -> Evidence | None:
        landmarks = np.unique(self._landmarks.seen_by_any(keyframes))
        descriptors = unit_descriptors(self._landmarks.descriptors[landmarks])
        rows, columns, similarities = mutual(*similar_pairs(view.descriptors, descriptors, _SIMILAR))
        best = np.argsort(-similarities)[:200]
        matches = self.align.correspondences(view, rows[best], landmarks[columns[best]])
        pose = ransac(matches, 1.6 * INLIER, _ITERATIONS)
        if pose is None:
            return None
        inliers = matches[matches.errors(pose) < 2.5 * INLIER]
        if len(inliers) < 8:
            return None
        return Evidence(self.align(view, refine(pose, inliers, (3.0, 2.0))[0], 8, exclude))


def _judge(tried: list[Evidence]) -> Search:
    tried = sorted(tried, key=lambda evidence: -evidence.support)
    if not tried:
        return Search([], "no place in the map matches the view")
    if reason := tried[0].shortfall(FROM_COLD):
        return Search([], reason)
    poses = tried[:1]
    for rival in tried[1:]:
        if rival.support > _RIVAL_SUPPORT * tried[0].support and all(_is_elsewhere(rival, other) for other in poses):
            poses.append(rival)
    return Search(poses, AMBIGUOUS if len(poses) > 1 else "")


def _is_elsewhere(first: Evidence, second: Evidence) -> bool:
    apart = separation(first.alignment.map_from_camera, second.alignment.map_from_camera)
    return bool(np.greater(apart, _ELSEWHERE).any())
