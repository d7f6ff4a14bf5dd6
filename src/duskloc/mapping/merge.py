"""Checks on a run that is added to a map. Two runs that disagree would make a map that gives wrong poses."""

import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.mapping.selftest import evenly, relocalize
from duskloc.maps import Map
from duskloc.maps.survey import Survey

TRIED = 60
WITNESSES = 3  # fewer contradictions than this could be a look-alike corner
FEWEST_LANDMARKS = 10


def require_same_frame(old: Map, merged: Survey, config: Config) -> None:
    """Where the old map recognizes the new keyframes, which follow its own in `merged`, it must agree with them."""
    if old.landmarks is None:
        return
    trials = relocalize(old, merged, len(old) + evenly(len(merged) - len(old), TRIED), config)
    wrong = [trial for trial in trials if trial.verdict == "wrong"]
    if len(wrong) >= WITNESSES and 2 * len(wrong) > sum(trial.verdict != "refused" for trial in trials):
        metres, degrees = np.median([(trial.metres, trial.degrees) for trial in wrong], axis=0)
        raise DusklocError(
            f"the map places {len(wrong)} frames of this run about {metres:.2f} m and {degrees:.0f}° from their given "
            "poses, so the two are not in one frame; record it while localized in the same map, or pass "
            "--trust-poses if it is another place that looks the same"
        )


def require_landmarks(merged: Map, first: int) -> None:
    """The old keyframes' landmarks would hide that those from `first` on have none."""
    if merged.landmarks is not None and np.diff(merged.landmarks.offsets[first:]).mean() < FEWEST_LANDMARKS:
        raise DusklocError(
            "this run gives next to no landmarks; `duskloc map build` on it alone names the likely cause"
        )
