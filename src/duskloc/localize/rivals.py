"""How hypotheses compete: each frame's evidence for them, and which are worth keeping."""

from duskloc.geometry import deviations
from duskloc.localize.evidence import Comparison, is_overhead
from duskloc.localize.hypothesis import Hypothesis
from duskloc.localize.relocalization import is_same_pose
from duskloc.localize.score import MARGIN, PROVEN, Score

_MOST = 20  # an aisle of identical shelves has that many; most places have one
_FORGOTTEN = 2.0  # metres of standard deviation, past which a hypothesis cannot even tell twin places apart


def distinct(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Those that have met are one."""
    kept: list[Hypothesis] = []
    for each in sorted(hypotheses, key=lambda each: -each.score.settled):
        if not (each.fix and any(other.fix and is_same_pose(each.fix, other.fix) for other in kept)):
            kept.append(each)
    return kept


def judge(hypotheses: list[Hypothesis]) -> None:
    """Scores each by this frame."""
    seen = [each.observation for each in hypotheses if each.observation]
    comparison = Comparison(seen) if seen else None
    for each in hypotheses:
        if each.score.is_proven and each.has_stood_blind and _has_twin_overhead(each, hypotheses):
            each.score = Score()
        is_adrift = each.score.is_proven and not each.fix
        is_cut_off = is_adrift and not each.is_linked and not (seen and each.is_seen_beside(seen[0].view))
        if is_adrift and not each.filter.is_precise and not each.is_broken:
            each.score.stand_aside(lapses=not each.filter.awaits_odometry)  # it still tells which twin a pose continues
        elif each.is_broken or (is_cut_off and comparison and comparison.weight >= MARGIN):
            each.score.see(-PROVEN)
        elif comparison and each.observation:
            evidence = comparison.evidence(each.observation, each.is_credible, each.is_steady)
            is_twin = each.is_credible and not each.score.is_proven
            each.score.see(evidence, comparison.over_a_view(each.observation) if is_twin else None)
        else:
            each.score.see(0.0)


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
    return sorted(filter(is_alive, hypotheses), key=lambda each: not each.score.is_proven)[:_MOST]


def _has_twin_overhead(hypothesis: Hypothesis, hypotheses: list[Hypothesis]) -> bool:
    base = hypothesis.filter.map_from_base
    return any(other.is_credible and is_overhead(other.filter.map_from_base, base) for other in hypotheses)
