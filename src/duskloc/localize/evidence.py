"""What one view says for and against poses, in margins: a pose is published when it leads all else by one."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.spatial import cKDTree

from duskloc.geometry import separation
from duskloc.localize.observation import Observation

CONVINCING = 2.0  # the most that one view counts for, or against


def weigh(observation: Observation) -> float:
    """For this pose against a place that is not in the map, from 0 to `CONVINCING`."""
    o = observation
    if o.support < 3:
        return 0.0
    detail = o.detail
    explained = o.explained @ detail / (detail.sum() + 2)
    recall = (o.explained * o.mapped) @ detail / (o.mapped @ detail + 2)
    sim = max(np.sort(o.similarities)[-20:].mean(), 0.7)
    e = 1 + ((explained + recall) / 2 - 0.24 - 1.0 * (sim - 0.7)) / 0.12
    return float(np.clip(min(e, o.support / 5 - 1), 0, CONVINCING))


def contradiction(observation: Observation) -> float:
    """From 0 to 1: the view plainly shows something else where landmarks should be, not merely too little to tell."""
    should = observation.mapped * observation.clear
    recall = should @ observation.explained / (should.sum() + 1e-9)
    far_from_survey = _ramp(observation.expected.distance, 0.6, 1.2)  # where walls may hide what the survey saw
    return _ramp(recall, 0.3, 0.1) * _ramp(should.sum(), 4, 16) * (1 - far_from_survey)


def compare(observations: Sequence[Observation], is_proven: Sequence[bool], is_credible: Sequence[bool]) -> list[float]:
    """The evidence for each of several poses of one view.

    Twins share the best one's weight, for one of them is always the better mapped. Only a dispute sets them apart.
    """
    weights = {each: weigh(each) for each in observations}
    ranked = sorted(observations, key=lambda each: (-weights[each], -each.explained.sum()))
    convincing, disputes = [each for each in ranked if weights[each] >= 1], cache(_disputes)
    best = ranked[0]
    for rival in convincing[1:]:
        best = rival if disputes(rival, best) > disputes(best, rival) else best
    evidence = []
    for each, proven, credible in zip(observations, is_proven, is_credible, strict=True):
        against, most = contradiction(each), CONVINCING
        likeness = 1.0 if each is ranked[0] else _likeness(each, ranked[0], 4 * credible)
        if convincing and each is not best:
            # A pose close beside one that has proven itself is of furniture that has been moved.
            is_moved = proven and _is_beside(each, best)
            disputed = (disputes(best, each) - disputes(each, best) - 2) / 5
            if proven and likeness == 1:  # its twin fits better: no earlier view can make up for that
                disputed, most = 3 * disputed - 1, 2 * CONVINCING
            against = 0.0 if is_moved else max(against, disputed)
        evidence.append(max(weights[ranked[0]] * likeness - against, -most))
    return evidence


def _likeness(observation: Observation, best: Observation, luck: float) -> float:
    """From 0 to 1: it explains as much as the best, allowing for what was not mapped at its place."""
    could = np.maximum(np.maximum(observation.mapped, observation.explained), 0.3)
    return _ramp((observation.explained.sum() + luck) / (could @ best.explained + 2), 0.45, 0.7)


def _disputes(rival: Observation, observation: Observation) -> int:
    """Cells where the rival finds landmarks, and the pose has many of its own in plain sight but finds none."""
    sure = rival.inliers[rival.similarities > 0.8]
    found = cKDTree(observation.inliers.points[observation.weights > 0.5])
    sure = sure[found.query(sure.points, distance_upper_bound=16)[1] == found.n]
    expected, ranges = observation.expected, np.linalg.norm(sure.positions - rival.map_from_camera[:3, 3], axis=1)
    familiar = np.flatnonzero(expected.familiarity > 0.5)
    near = cKDTree(expected.points[familiar]).query(sure.points, 12, distance_upper_bound=12)[1]
    in_sight = np.append(expected.ranges[familiar], np.inf)[near] < 1.15 * ranges[:, None]
    return len(np.unique(sure.points[in_sight.sum(1) >= 4] // 12 @ (1, 1000)))


def _is_beside(first: Observation, second: Observation) -> bool:
    metres, radians = separation(first.map_from_camera, second.map_from_camera)
    return bool(metres < 1.5 and radians < np.radians(30))


def _ramp(value: float, none: float, full: float) -> float:
    return min(max((float(value) - none) / (full - none), 0.0), 1.0)
