"""Furniture that has been moved offers a second pose, close beside the right one and often better supported."""

from itertools import permutations

import numpy as np

from duskloc.geometry import Pose, separation
from duskloc.localize.disputes import BESIDE, is_beside, is_split
from duskloc.localize.hypothesis import Hypothesis
from duskloc.localize.observation import Observation
from duskloc.localize.score import PAST_FURNITURE

_SLID = 1.0, BESIDE[1]  # metres and radians


def mark_rifts(hypotheses: list[Hypothesis], base_from_camera: Pose) -> None:
    """A rift is two poses side by side that rest on different things: the walls, say, and a shelf that was moved."""
    fixes = {each: each.fix for each in hypotheses if each.fix and each.is_credible}
    most = max((len(fix.sure) for fix in fixes.values()), default=0)
    for (first, full), (second, other) in permutations(fixes.items(), 2):
        if len(full.sure) > 0.7 * most and is_beside(full, other) and is_split(full, other):
            first.score.excused = second.score.excused = PAST_FURNITURE
    for track in hypotheses:
        track.is_outdone = track.score.is_proven and _is_outdone(track, hypotheses)
        for each, fix in fixes.items():
            if each is not track and track.suspects(fix, base_from_camera):
                each.score.excused = PAST_FURNITURE
        # Only the wheels say which side of a rift is the right one.
        track.score.has_lapsed |= track.score.is_proven and bool(track.score.excused) and track.wheels.slipped_lately


def observations_for(hypothesis: Hypothesis, hypotheses: list[Hypothesis]) -> list[Observation]:
    """The two sides of a rift stand or fall together, until the furniture is far behind."""
    if not (own := hypothesis.observation):
        return []
    excused = (each.observation for each in hypotheses if each.score.excused and hypothesis.score.excused)
    return [own, *(each for each in excused if each and is_beside(each, own))]


def _is_outdone(track: Hypothesis, hypotheses: list[Hypothesis]) -> bool:
    if not (own := track.observation):
        return False
    fuller = (each.fix for each in hypotheses if each.fix and each.fix.support > 1.2 * own.support)
    return any(np.less(separation(fix.map_from_camera, own.map_from_camera), _SLID).all() for fix in fuller)
