"""What one view says for and against poses, in margins: a pose is published when it leads all else by one."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from duskloc.geometry import Pose
from duskloc.localize.disputes import disputes, is_beside, is_split
from duskloc.localize.observation import Observation
from duskloc.localize.score import CONVINCING, MARGIN

_CHANCE, _KEYPOINTS_A_CHANCE = 5, 24  # support that chance gives: at least, and from so many clear keypoints each
_FAINT, _LEAST_SHARE, _SHARE_A_MARGIN = 0.66, 0.17, 0.12  # a similarity; shares of the view
_MISSED, _SHARE_A_MISS = 15, 0.006  # regions that people and change may hide, and what each further one costs
_LACKED, _SHARE_A_LACK = 8, 0.008  # the same for regions with detail and no landmarks
_FIRMNESS = (3, 6.5, 14), (-0.12, 0, 0.3)  # so much firm support is worth so many margins
_USUALLY_MISSING = 7  # regions
FLAT = 0.06  # metres: inliers within this of a plane may all be of one poster or shelf
_RICH = 80  # support
_HANDICAP = 5  # disputed cells for each unit of stance
_LUCK = 4  # regions
_NOISE = (0, 100, 200), (1.0, 1.6, 3.0)  # among so many sure landmarks, so many disputed cells mean nothing
_DECISIVE, _LASTING = 4.5, 1.2  # those beyond that are worth a margin: in one frame, and over a whole view


@lru_cache(64)
def weigh(observation: Observation) -> float:
    """For this pose against a place that is not in the map, from 0 to `CONVINCING`.

    The better the matches, the better the light, and the more of the view must be explained. So a poster that matches
    perfectly in a room that does not is refused, and a room that matches faintly all over under another lamp is not.
    """
    if observation.support < _CHANCE:
        return 0.0
    found, mapped, detail = observation.explained, observation.mapped, observation.detail
    recall = (found * mapped) @ detail / (mapped @ detail + 2)  # what should be seen and is not counts against it
    explained = found @ detail / (detail.sum() + 2)  # and so does structure that the map lacks
    likeness = max(np.sort(observation.similarities)[-20:].mean() - _FAINT, 0)
    firmness = float(np.interp(observation.firm_support, *_FIRMNESS))
    if not observation.view.clear:  # SIFT and ORB, whose similarities say little about the light
        likeness, firmness = min(likeness, 0.06), 0.0
    needed = _LEAST_SHARE + 1.1 * likeness + _SHARE_A_MISS * max(observation.missing - _MISSED, 0)
    # A flat bunch of inliers, amid structure that the map lacks, is of one picture that may hang anywhere.
    solidity, lacking = _ramp(observation.thickness, FLAT, 0.1), ((1 - mapped) * detail) @ (1 - found)
    needed += _SHARE_A_LACK * max(lacking - _LACKED, 0) * _ramp(observation.spread, 45, 30) * (1 - solidity)
    # Solid things that are recognized from a new side are forgiven for the landmarks that are not.
    needed -= (
        _SHARE_A_MARGIN * solidity * _ramp(observation.familiarity, 0.72, 0.58) * _ramp(observation.support, 15, 30)
    )
    needed -= _SHARE_A_MARGIN * min(firmness, solidity * firmness)  # a poster is as firm in any room
    picture = _ramp(observation.spread, 36, 30) * _ramp(observation.firm_support, 10, 20)  # small, and perfect
    needed += _SHARE_A_MARGIN / 2 * picture * bool(observation.view.clear)
    surplus = 0.65 * recall + 0.35 * explained - needed
    chance = max(_CHANCE, observation.view.clear / _KEYPOINTS_A_CHANCE)
    return float(np.clip(min(MARGIN + surplus / _SHARE_A_MARGIN, observation.support / chance - 1), 0, CONVINCING))


def contradiction(observation: Observation) -> float:
    """From 0 to 1: the view plainly shows something else where landmarks should be, not merely too little to tell."""
    should = observation.mapped * observation.clear
    recall = should @ observation.explained / (should.sum() + 1e-9)
    far_from_survey = _ramp(observation.expected.distance, 0.6, 1.2)  # where walls may hide what the survey saw
    return _ramp(recall, 0.3, 0.1) * _ramp(should.sum(), 4, 16) * (1 - far_from_survey)


def change(observation: Observation) -> float:
    """Regions whose landmarks are gone, beyond what light and viewpoint usually take: something has been moved."""
    return max(observation.missing - _USUALLY_MISSING, 0.0)


def is_plain_to_see(observation: Observation) -> bool:
    """Such a view is no fluke. The front of one shelf may be as rich, and stand in many places."""
    return observation.support > _RICH and observation.thickness > FLAT


class Comparison:
    """Several poses of one view. Twins share the best weight, for one of them is always the better mapped."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        ranked = sorted(observations, key=lambda each: (-weigh(each), -each.explained.sum()))
        self._fullest, self.weight = ranked[0], weigh(ranked[0])
        self._convincing, self._disputes = [each for each in ranked if weigh(each) >= MARGIN], cache(disputes)
        self._best = ranked[0]
        for rival in self._convincing[1:]:
            self._best = rival if self._lead(rival, self._best) > 0 else self._best

    def evidence(self, observation: Observation, is_credible: bool, is_steady: bool) -> float:
        """A credible pose is allowed some bad luck. A steady track cannot leap to a twin, other than by a lift."""
        likeness = self._likeness(observation, _LUCK * is_credible)
        against = contradiction(observation)
        if observation is self._best or not self._convincing:
            return self.weight * likeness - against
        disputed = self._behind(observation) / _DECISIVE
        if not is_steady:
            return max(self.weight * likeness - max(against, disputed), -CONVINCING)
        if is_overhead(observation.map_from_camera, self._best.map_from_camera):
            return max(self.weight * likeness - max(against, 3 * disputed - 0.5), -2 * CONVINCING)
        # What fits just as well close beside the track is furniture that has been moved.
        if any(
            each is not observation and is_beside(observation, each) and self._likeness(each) == 1
            for each in self._convincing
        ):
            return self.weight * likeness
        return max(self.weight * likeness - max(against * (likeness < 1), disputed), -MARGIN)

    def refutes(self, observation: Observation) -> bool:
        """A place elsewhere fits far better, and nothing seems to have been moved in either."""
        is_unchanged = not (change(observation) or change(self._best) or is_beside(observation, self._best))
        return bool(self._convincing) and is_unchanged and self._behind(observation) > 2 * _DECISIVE

    def over_a_view(self, twin: Observation) -> float:
        """What luck in the map disputes passes with a step or two. So less of a lead tells, if it lasts."""
        behind = self._behind(twin) if self._convincing and twin is not self._best else 0
        return -max(min(behind / _LASTING, MARGIN), behind / _DECISIVE) if behind > 0 else self.weight

    def _behind(self, observation: Observation) -> float:
        """Disputed cells by which it trails the best, beyond what chance gives."""
        shared = min(len(observation.sure), len(self._best.sure))
        behind = self._lead(self._best, observation) - np.interp(shared, *_NOISE)
        # If the best misses more of its own landmarks, the dispute is about a gap in this one's map.
        return behind if observation.unfound >= self._best.unfound else min(behind, 0)

    def _lead(self, first: Observation, second: Observation) -> float:
        """A pose that is further from where the survey went misses more, and is forgiven that much."""
        if is_split(first, second):
            return 0.0
        lead = self._disputes(first, second) - self._disputes(second, first)
        handicap = _HANDICAP * (second.expected.distance - first.expected.distance)
        return lead - min(max(handicap, min(lead, 0)), max(lead, 0))

    def _likeness(self, observation: Observation, luck: float = 0.0) -> float:
        """From 0 to 1: it explains as much as the fullest, allowing for what was not mapped at its place."""
        if observation is self._fullest:
            return 1.0
        could = np.maximum(np.maximum(observation.mapped, observation.explained), 0.3)
        in_regions = _ramp((observation.explained.sum() + luck) / (could @ self._fullest.explained + 2), 0.45, 0.7)
        in_cells = (observation.support + 2 * luck + 1) / (self._fullest.support + 2 * luck + 1)
        return min(in_regions, _ramp(in_cells, 0.25, 0.42))


def is_overhead(first: Pose, second: Pose) -> bool:
    """They are at one spot of two floors."""
    x, y, z = first[:3, 3] - second[:3, 3]
    return bool(abs(z) > 2 and np.hypot(x, y) < 0.3)


def _ramp(value: float, none: float, full: float) -> float:
    return min(max((float(value) - none) / (full - none), 0.0), 1.0)
