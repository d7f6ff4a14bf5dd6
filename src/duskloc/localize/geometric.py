"""One frame from cold: retrieval proposes places, geometry decides."""

from dataclasses import dataclass

import numpy as np

from duskloc.config import Config
from duskloc.geometry import Pose, separation
from duskloc.localize.alignment import INLIER, Aligner
from duskloc.localize.evidence import FROM_COLD, Evidence, deviations
from duskloc.localize.proposals import Proposer, consensus
from duskloc.localize.retrieval import Retrieval
from duskloc.maps import Map
from duskloc.types import Features, Fix
from duskloc.view import View

AMBIGUOUS = "the view fits more than one place"
UNCALIBRATED = "the camera is not calibrated: publish CameraInfo with a non-zero K, or give a calibration file"

_BEST_MAP = np.array([0.001, 0.0002])  # metres and radians
_FEWEST_KEYPOINTS = 12
_GROUPS, _GROUP_SIZE = 4, 4  # places tried at most, and keyframes matched for each
_DEEPER = 5  # times as many keyframes are retrieved for a hard frame
_FIRST_LOOK, _SECOND_LOOK = 1500, 2500  # landmarks looked for
_BEYOND_DOUBT = 0.6  # a recall that needs no further effort
_LOOSE = 0.04  # metres of standard deviation: such a pose may be far off in the parts that it has not matched
_COVISIBLE = 0.15  # the share of a keyframe's landmarks that another of its group sees
_RIVAL_MATCHES = 0.35  # of the quality of the best place's: another place with such matches must be ruled out
_RIVAL_SUPPORT = 0.6  # of the best pose's: another pose with this much makes the frame ambiguous
_ELSEWHERE = 0.4, np.radians(12)


@dataclass(frozen=True)
class Search:
    poses: list[Evidence]  # best first; more than one is an ambiguity
    reason: str = ""  # why there is not exactly one


class GeometricLocator:
    def __init__(self, map_: Map, config: Config) -> None:
        self.align = Aligner(map_)
        # The map's own error, which no number of fixes averages away. Refinement mends jitter, not drift.
        self.lasting = np.diag(np.repeat(self.align.landmarks.doubt**2 + _BEST_MAP**2, 3))
        self._proposer = Proposer(map_, self.align)
        self._retrieve = Retrieval(map_.places)
        self._candidates = config.localize.candidates

    def __call__(self, features: Features, exclude: int | None = None) -> Fix | str:
        """A fix, or the reason for none. The keyframe `exclude` is left out of the map."""
        if features.camera is None:
            return UNCALIBRATED
        search = self.search(View(features), exclude=exclude)
        return search.reason or search.poses[0].fix(self.lasting)

    def search(self, view: View, hint: Pose | None = None, exclude: int | None = None) -> Search:
        """Every place that the view may be of. The surroundings of `hint` are tried first."""
        if len(view) < _FEWEST_KEYPOINTS:
            return Search([], f"the image shows nothing to hold on to ({len(view)} keypoints)")
        retrieved = self._retrieve(view.features.place, _DEEPER * self._candidates)
        near = retrieved[:0] if hint is None else self.align.keyframes_near(hint)[:_GROUP_SIZE]
        retrieved = np.concatenate([near, retrieved[~np.isin(retrieved, near)]])
        retrieved = retrieved[retrieved != exclude]
        waiting = retrieved[: len(near) + self._candidates]
        tried: list[Evidence] = []
        roll, to_beat = None, 0.0
        for attempt in range(_GROUPS):
            if attempt == 1 and not to_beat:
                ranked, roll = self._proposer.rerank(view, retrieved)
                waiting = ranked[: self._candidates]
            if not len(waiting):
                break
            lead = self.align.landmarks.seen_by(waiting[0])
            group = waiting[self._proposer.sharing(waiting, lead, _COVISIBLE)][:_GROUP_SIZE]
            waiting = waiting[~np.isin(waiting, group)]
            matches, quality = self._proposer.match(view, group, roll)
            if quality < _RIVAL_MATCHES * to_beat:
                break
            if (pose := consensus(matches)) is None:
                continue
            tried.append(evidence := self._examine(view, pose, exclude))
            if evidence.support > FROM_COLD.support / 2 and evidence.recall < _BEYOND_DOUBT:
                # Stairs, tiles and shelves also fit one step further on, with the matches that this pose leaves over.
                other = consensus(matches[matches.errors(evidence.alignment.map_from_camera) > 3 * INLIER])
                tried += [] if other is None else [self._examine(view, other, exclude)]
            if not evidence.shortfall(FROM_COLD):  # all that is left to do is to look for a twin elsewhere
                to_beat = max(to_beat, quality)
                waiting = waiting[~self._proposer.sharing(waiting, evidence.alignment.landmarks, 0.02)]
        return _judge(tried)

    def _examine(self, view: View, pose: Pose, exclude: int | None) -> Evidence:
        """A pose from one part of the view is off in the others, so a weak one gets a second chance to spread."""
        first = Evidence(self.align(view, pose, 8, _FIRST_LOOK, exclude))
        if first.support < FROM_COLD.support / 3 or first.recall > _BEYOND_DOUBT:
            return first
        radius = 12 if deviations(first.covariance)[0] < _LOOSE else 24
        second = Evidence(self.align(view, first.alignment.map_from_camera, radius, _SECOND_LOOK, exclude))
        return second if second.support > first.support else first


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
