"""How hypotheses compete: each frame's evidence for them, and which are worth keeping."""

import numpy as np

from duskloc.geometry import deviations, separation
from duskloc.localize.disputes import BESIDE, is_beside
from duskloc.localize.evidence import Comparison, change, is_overhead, is_plain_to_see, weigh
from duskloc.localize.hypothesis import TELLING, Hypothesis
from duskloc.localize.relocalization import MOST_TWINS, is_same_pose
from duskloc.localize.rifts import observations_for
from duskloc.localize.score import MARGIN, PROVEN, Score, leads
from duskloc.transforms import SECOND

_REPEATS = 3  # look-alikes
_ONE_PICTURE = 45  # the spread of inliers, in pixels
_FORGOTTEN = 2.0  # metres of standard deviation, past which a hypothesis cannot even tell twin places apart


def distinct(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Those that have met are one."""
    kept: list[Hypothesis] = []
    for each in sorted(hypotheses, key=lambda each: (-each.score.settled, -each.fix.support if each.fix else 0)):
        if not (each.fix and any(other.fix and is_same_pose(each.fix, other.fix) for other in kept)):
            kept.append(each)
    return kept


def judge(hypotheses: list[Hypothesis]) -> None:
    """Scores each by this frame."""
    seen = [each.observation for each in hypotheses if each.observation]
    comparison = Comparison(seen) if seen else None
    is_convincing = comparison is not None and comparison.weight >= MARGIN
    for each in hypotheses:
        if each.has_stood_blind and _has_twin_overhead(each, hypotheses):
            each.score = Score()
        score, is_adrift = each.score, each.score.is_proven and not each.fix
        is_cut_off = is_adrift and not each.is_linked and not (seen and each.is_seen_beside(seen[0].view))
        if is_cut_off and (each.wheels.slipped_within(SECOND) or _has_pose_nearby(each, hypotheses)):
            each.wheels.is_slipping = True
        if is_adrift and _stands_aside(each, is_cut_off, hypotheses):
            score.stand_aside()  # it still tells which twin a pose continues
            score.has_lapsed |= is_cut_off and is_convincing and not score.excused
            continue
        if each.is_broken or (is_cut_off and is_convincing):
            score.see(-PROVEN)
        elif comparison and (shared := observations_for(each, hypotheses)):
            evidence = max(comparison.evidence(one, each.is_credible, each.is_steady) for one in shared)
            lasting = max(map(comparison.over_a_view, shared)) if each.is_credible and not score.is_proven else None
            score.see(min(evidence, 0.0) if is_adrift else evidence, lasting)  # a rival's landmarks carry no track
        else:
            score.see(0.0)
        if score.has_lapsed and each.fix and comparison and comparison.refutes(each.fix):
            score.disprove()  # all that it earned may have fitted a twin as well
        score.has_lapsed |= score.is_proven and is_convincing and score.recent[0] < -MARGIN


def wins(leader: Hypothesis, rivals: list[Hypothesis]) -> bool:
    """It leads by a margin. One that is not yet trusted must also be about the best in this very view."""
    score, fix, has_track = leader.score, leader.fix, any(each.score.is_proven for each in rivals)
    if not leads(score, [each.score for each in rivals]):
        return False
    if score.is_trusted or fix is None:
        return score.is_trusted and (fix is not None or not has_track)
    if has_track and (fix.spread < _ONE_PICTURE or (score.is_new and not is_plain_to_see(fix))):
        return False
    if any(_points_elsewhere(each, leader, rivals) for each in rivals):
        return False
    if score.excused or (change(fix) and sum(each.is_credible for each in rivals) >= _REPEATS):
        return False
    fits = [(each.fix, each.score.recent[0]) for each in rivals if each.fix]
    # What a track earned before it lapsed tells it from places far away, and not from a pose close beside it.
    is_crowded = score.has_lapsed and any(
        is_beside(other, fix) and score.recent[0] - seen < MARGIN / 2 for other, seen in fits
    )
    share = 1.0 if score.is_new else 0.7  # luck in the map disputes a twin for a frame or two
    return not is_crowded and all(fix.support > share * other.support for other, _ in fits)


def survivors(hypotheses: list[Hypothesis], chosen: Hypothesis | None) -> list[Hypothesis]:
    """Beside a proven choice, only rivals that fit the view. Until then, every twin that has not been ruled out."""
    chosen = chosen if chosen and chosen.score.is_proven else None

    def is_alive(each: Hypothesis) -> bool:
        metres = deviations(each.filter.covariance)[0]
        if chosen is None and each.score.is_proven:
            return metres < _FORGOTTEN
        if chosen is None and each.is_credible:
            return metres < _FORGOTTEN / 4 and each.score.at_best > -MARGIN
        return each is chosen or (each.fix is not None and each.score.recent[0] > MARGIN / 4)

    for each in hypotheses:
        if chosen not in (None, each):
            each.score.disprove()
    return sorted(filter(is_alive, hypotheses), key=lambda each: not each.score.is_proven)[:MOST_TWINS]


def _stands_aside(track: Hypothesis, is_cut_off: bool, hypotheses: list[Hypothesis]) -> bool:
    """Of a track with no fix. One that sight has linked cannot have leapt, so it yields only to a pose nearby."""
    if track.is_broken or track.score.has_lapsed:
        return not track.is_broken
    is_unsure = not track.filter.is_precise or (track.wheels.is_slipping and (is_cut_off or track.is_linked))
    return is_unsure and (not track.is_linked or _has_pose_nearby(track, hypotheses))


def _points_elsewhere(track: Hypothesis, leader: Hypothesis, rivals: list[Hypothesis]) -> bool:
    """A track too vague to publish still rules out a twin, while a look-alike lies where it leads."""
    if not track.score.is_proven or track.is_broken or track.filter.is_precise:
        return False

    def leads_to(other: Hypothesis) -> bool:
        return track.filter.admits(other.filter.map_from_base, other.filter.covariance, np.eye(4))

    return not leads_to(leader) and any(each.is_credible and each is not track and leads_to(each) for each in rivals)


def _has_pose_nearby(hypothesis: Hypothesis, hypotheses: list[Hypothesis]) -> bool:
    """One that it may have drifted from."""
    reach = np.add(BESIDE, 3 * np.array(deviations(hypothesis.filter.covariance)))
    telling = (each.filter.map_from_base for each in hypotheses if each.fix and weigh(each.fix) >= TELLING)
    return any(np.less(separation(base, hypothesis.filter.map_from_base), reach).all() for base in telling)


def _has_twin_overhead(hypothesis: Hypothesis, hypotheses: list[Hypothesis]) -> bool:
    base = hypothesis.filter.map_from_base
    return any(
        (other.is_credible or other.fix) and is_overhead(other.filter.map_from_base, base) for other in hypotheses
    )
