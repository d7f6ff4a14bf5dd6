"""How far a hypothesis is believed. Being somewhere that the map does not show scores 0.

A pose is published when its score leads that, and every rival's, by one margin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

MARGIN = 1.0
CONVINCING = 2.0  # the most that one view counts for
# What earlier views can add up to. A rival stays a margin short of a proven track, even with a convincing view: it
# wins when that track is contradicted, never because the track has entered a part of the building that is not mapped.
UNPROVEN, CHOSEN, PROVEN = 0.5, 1.5, 4.0
_DISPUTED = -1.0  # and no lower, for the building may have changed in those views
_SLOWLY = 0.4  # a view: so that small disputes between twins add up, and none gains by being found first
_FORGIVEN = 0.03  # a view, for one that has been disputed: views that fit both twins do not undo that
_WELL_OVER = 1.5  # what waits for several frames would otherwise pass on its luckiest
_FRAMES_A_VIEW = 3
PAST_FURNITURE = 2.5  # views


@dataclass
class Score:
    settled: float = 0.0  # the evidence of earlier views
    recent: tuple[float, ...] = ()  # that of the last frames, newest first. They show one view, so it does not add up
    lasting: float = 0.0  # what the newest frame's view is worth once it is over
    excused: float = 0.0  # views for which moved furniture may be all that it sees
    is_proven: bool = False  # it has been chosen, or was given
    has_lapsed: bool = False  # a rival has since outdone it, or it has lost its way and may have settled on anything

    @property
    def now(self) -> float:
        return self.settled + self.recent[0]

    @property
    def at_best(self) -> float:
        """What a rival has to beat, so that neither noise nor one stray frame decides."""
        return self.settled + max(self.recent)

    @property
    def is_trusted(self) -> bool:
        """Without the word of this view."""
        return self.is_proven and not self.has_lapsed

    @property
    def beats_unmapped(self) -> bool:
        """A look-alike that is not mapped fits in part for as long as one drives past it: such views do not add up."""
        is_lasting = min(self.recent) >= MARGIN and (len(self.recent) == 1 or fmean(self.recent) >= _WELL_OVER)
        is_borne_out = is_lasting or (self.is_proven and self.recent[0] >= CONVINCING)
        return self.now >= MARGIN and (self.is_trusted or is_borne_out)

    @property
    def is_new(self) -> bool:
        return not self.is_proven and len(self.recent) < _FRAMES_A_VIEW

    def see(self, evidence: float, lasting: float | None = None) -> None:
        self.recent = evidence, *self.recent[: _FRAMES_A_VIEW - 1]
        self.lasting = evidence if lasting is None else lasting

    def stand_aside(self) -> None:
        """For this frame it cannot win, and yields to a rival that is convincing."""
        self.recent, self.lasting = (0.9 * MARGIN - self.settled,), 0.0

    def prove(self, rivals: Sequence["Score"]) -> None:
        """It has been chosen. Against a twin that still fits, that counts only once earlier views agree."""
        if self.is_proven or all(
            each.at_best < MARGIN or self.settled - each.settled > 0.8 * MARGIN for each in rivals
        ):
            self.settled, self.is_proven, self.has_lapsed = max(self.settled, CHOSEN), True, False

    def disprove(self) -> None:
        self.settled, self.is_proven = min(self.settled, UNPROVEN), False

    def settle(self, novelty: float, is_chosen: bool) -> None:
        """Keeps the evidence of a view, as far as that was new: from 0 to 1."""
        self.excused = max(self.excused - novelty, 0.0)
        if self.is_proven:
            self.settled = min(self.settled + novelty * self.lasting, PROVEN if is_chosen else self.settled)
            self.is_proven = self.settled > UNPROVEN
        else:
            most = _SLOWLY if self.settled >= 0 else _FORGIVEN
            self.settled = min(max(self.settled + novelty * min(self.lasting, most), _DISPUTED), UNPROVEN)


def leads(leader: Score, rivals: Sequence[Score]) -> bool:
    return all(leader.now - rival.at_best >= MARGIN for rival in rivals)
