"""The localizer's one loop: predict, match, retrieve distinct places, update, decide."""

import numpy as np

from duskloc.config.localize import LocalizeConfig
from duskloc.geometry import Pose, deviations, invert, move_covariance
from duskloc.localize.cameras import Cameras
from duskloc.localize.evidence import MARGIN, Comparison, is_overhead, weigh
from duskloc.localize.filter import Filter
from duskloc.localize.guided import GuidedMatcher
from duskloc.localize.hypothesis import PROVEN, UNPROVEN, Hypothesis
from duskloc.localize.observation import Observation
from duskloc.localize.odometry import Odometry
from duskloc.localize.relocalization import Relocalizer, is_same_pose
from duskloc.maps import Map
from duskloc.types import Estimate, Features, Fix, Refusal, State
from duskloc.view import View

_HYPOTHESES = 20  # an aisle of identical shelves has that many; most places have one
_BUDGET = 900  # landmarks looked for; twice as many to tell twins apart
_FRAMES_A_VIEW = 3
_SEARCH_EVERY = 10**9  # nanoseconds, while there is a pose
_SURPRISE = 4.0  # more regions without their landmarks than at the last search call for another
_PLAIN_TO_SEE = 80  # support at which a view finds its own twins
_STANDING = 0.05  # metres a second
_FORGOTTEN = 2.0  # metres of standard deviation, past which a hypothesis cannot even tell twin places apart


class Tracker:
    def __init__(self, map_: Map, config: LocalizeConfig) -> None:
        self._config, self._match = config, GuidedMatcher(map_)
        self._relocalize = Relocalizer(map_, self._match, config.candidates)
        self.reset()

    def reset(self) -> None:
        self._hypotheses: list[Hypothesis] = []
        self._odometry, self._cameras = Odometry(), Cameras()
        self._given: tuple[Pose, np.ndarray] | None = None
        self._chosen: Hypothesis | None = None
        self._searched = 0, 0.0  # the stamp of the last search, and how much was missing from the view
        self._has_tracked = False

    def set_pose(self, map_from_camera: Pose, covariance: np.ndarray) -> None:
        """Of the next frame's camera."""
        self.reset()
        self._given = map_from_camera, covariance

    def __call__(self, features: Features, odom_from_camera: Pose | None, base_from_camera: Pose | None) -> Estimate:
        if self._cameras.has_looped(features):
            self.reset()
        mounting = self._cameras.mounting(features.camera_name, base_from_camera)
        if mounting is None:
            return Estimate(features.stamp, State.LOST, reason=Refusal.UNMOUNTED)
        self._predict(features.stamp, odom_from_camera, mounting)
        view = self._cameras.view(features, odom_from_camera, self._chosen.filter.speed.max() if self._chosen else 0.0)
        if isinstance(view, View):
            for hypothesis in self._hypotheses:
                hypothesis.observe(view, mounting, self._match, _BUDGET if self._chosen else 2 * _BUDGET)
            if self._is_search_due(features.stamp):
                self._search(view, mounting)
            self._add_look_alikes(view, mounting)
        self._mind_lifts()
        self._score(features.stamp, mounting)
        estimate = self._decide(features.stamp, mounting, None if isinstance(view, View) else view)
        self._prune(view, features.stamp, mounting)
        return estimate

    def _predict(self, stamp: int, odom_from_camera: Pose | None, mounting: Pose) -> None:
        motion = self._odometry(stamp, None if odom_from_camera is None else odom_from_camera @ invert(mounting))
        for hypothesis in self._hypotheses:
            hypothesis.predict(motion)
        if self._given:
            self._hypotheses, self._given = [Hypothesis(self._filter(*self._given, mounting), is_proven=True)], None

    def _is_search_due(self, stamp: int) -> bool:
        if self._chosen is None or self._chosen.observation is None or self._chosen.is_broken(stamp):
            return True
        if self._chosen.may_have_ridden:
            return True
        then, missing = self._searched
        return stamp - then >= _SEARCH_EVERY or self._chosen.observation.missing > missing + _SURPRISE

    def _search(self, view: View, mounting: Pose) -> None:
        """A pose that a hypothesis predicted continues it; any other starts its own."""
        unconfirmed = [each for each in self._hypotheses if not each.is_confirmed]
        known = [each.observation for each in self._hypotheses if each.observation and each.is_confirmed]
        hints = [each.filter.camera(mounting)[0] for each in unconfirmed if each.is_proven]
        chosen = self._chosen and self._chosen.observation
        self._searched = view.features.stamp, chosen.missing if chosen else 0.0
        continued = set()
        for found in self._relocalize(view, known, hints, thorough=not chosen):
            parents = (each for each in unconfirmed if each.admits(found, mounting))
            parent = next(parents, None)
            if parent and weigh(found) >= (0.5 if self._is_precise(parent, mounting) else MARGIN):
                hypothesis = parent.fork()
                continued.add(parent)
            else:
                hypothesis = Hypothesis(self._filter(found.measured, np.eye(6), mounting))
            hypothesis.update(found, mounting)
            self._hypotheses.append(hypothesis)
        self._hypotheses = [each for each in self._hypotheses if each not in continued]

    def _add_look_alikes(self, view: View, mounting: Pose) -> None:
        """A poor view finds one twin and misses the other. So before one is believed, the map names the rest."""
        seen = [each.observation for each in self._hypotheses if each.observation and each.is_confirmed]
        best = max(seen, key=weigh, default=None)
        if best is None or weigh(best) < UNPROVEN or (not self._chosen and best.support > _PLAIN_TO_SEE):
            return
        if self._chosen and self._chosen.observation and not self._chosen.may_have_ridden:
            if weigh(self._chosen.observation) > weigh(best) - 0.25:
                return
        covariance = best.covariance + best.expected.error
        for twin_from_here in self._relocalize.look_alikes(best.expected.keyframe):
            pose = twin_from_here @ best.measured
            if not (known := [each for each in self._hypotheses if each.filter.admits(pose, covariance, mounting)]):
                known = [Hypothesis(self._filter(pose, np.diag(np.repeat(deviations(covariance), 3) ** 2), mounting))]
                known[0].observe(view, mounting, self._match, 2 * _BUDGET)
                self._hypotheses += known
            known[0].is_credible = True

    def _mind_lifts(self) -> None:
        """A robot that has stood with nothing to see may have ridden a lift, to any twin straight above or below."""
        for each in [each for each in self._hypotheses if each.is_proven]:
            if not (each.is_confirmed or each.is_linked):
                each.may_have_ridden |= bool(each.filter.speed[0] < _STANDING)
            for other in self._hypotheses if each.may_have_ridden else ():
                if other.is_credible and is_overhead(other.filter.map_from_base, each.filter.map_from_base):
                    each.is_proven, each.settled = False, 0.0

    def _score(self, stamp: int, mounting: Pose) -> None:
        """Hypotheses that have met are one."""
        distinct: list[Hypothesis] = []
        for each in sorted(self._hypotheses, key=lambda each: -each.settled):
            if not any(_have_met(each, other) for other in distinct):
                distinct.append(each)
        self._hypotheses, seen = distinct, [each.observation for each in distinct if each.observation]
        comparison = Comparison(seen) if seen else None
        for each in distinct:
            is_adrift = each.is_proven and not each.is_confirmed
            if is_adrift and not self._is_precise(each, mounting):
                each.recent = (-PROVEN,)  # it stands in nobody's way, but still tells which twin a pose would continue
                continue
            is_outbid = is_adrift and not each.is_linked and comparison and comparison.weight >= MARGIN
            if is_outbid or each.is_broken(stamp):
                evidence = -PROVEN
            elif comparison and each.observation:
                evidence = comparison.evidence(each.observation, each.is_credible, each.is_steady(stamp))
            else:
                evidence = 0.0
            each.recent = evidence, *each.recent[: _FRAMES_A_VIEW - 1]

    def _decide(self, stamp: int, mounting: Pose, blind: Refusal | None) -> Estimate:
        self._hypotheses.sort(key=lambda each: -each.score)
        self._chosen, lost = None, State.LOST if self._has_tracked else State.INITIALIZING
        if not self._hypotheses:
            return Estimate(stamp, lost, reason=blind or Refusal.NO_MATCH)
        leader, *rivals = self._hypotheses
        if leader.score < MARGIN or not (leader.is_proven or leader.is_confirmed):
            is_broken = any(each.is_broken(stamp) for each in self._hypotheses)
            return Estimate(stamp, lost, reason=blind or (Refusal.CONTRADICTED if is_broken else Refusal.UNCONVINCING))
        if any(leader.score - rival.best_score < MARGIN for rival in rivals):
            return Estimate(stamp, State.AMBIGUOUS, reason=Refusal.AMBIGUOUS)
        if not self._is_precise(leader, mounting):
            return Estimate(stamp, lost, reason=Refusal.IMPRECISE)
        self._chosen, self._has_tracked = leader, True
        pose, covariance = leader.filter.camera(mounting)
        if leader.observation and leader.is_confirmed:
            return Estimate(stamp, State.TRACKING, pose, covariance, self._fix(leader.observation))
        state = State.OFF_MAP if leader.is_linked else State.COASTING
        return Estimate(stamp, state, pose, covariance, reason=blind or Refusal.NO_MATCH)

    def _prune(self, view: View | Refusal, stamp: int, mounting: Pose) -> None:
        def is_alive(each: Hypothesis) -> bool:
            if not each.is_proven:
                if each.is_credible and not self._chosen:
                    return each.best_score > -MARGIN and deviations(each.filter.camera(mounting)[1])[0] < _FORGOTTEN / 4
                return each is self._chosen or (each.is_confirmed and each.recent[0] > 0.25)
            is_beaten = self._chosen not in (None, each) and each.score < MARGIN
            return not is_beaten and deviations(each.filter.camera(mounting)[1])[0] < _FORGOTTEN

        self._hypotheses = sorted(filter(is_alive, self._hypotheses), key=lambda each: not each.is_proven)[:_HYPOTHESES]
        for each in self._hypotheses if isinstance(view, View) else ():
            each.settle(view, mounting, each is self._chosen)
            each.is_proven &= self._chosen in (None, each) and each.settled > UNPROVEN
        unproven = [each for each in self._hypotheses if not each.is_proven]
        excess = max((each.settled - UNPROVEN for each in unproven), default=0.0)
        for each in unproven:  # all alike, so that small differences between twins add up
            each.settled = max(each.settled - max(excess, 0.0), UNPROVEN - 0.8 * MARGIN)

    def _filter(self, map_from_camera: Pose, covariance: np.ndarray, mounting: Pose) -> Filter:
        base = map_from_camera @ invert(mounting)
        return Filter(base, move_covariance(covariance, map_from_camera, base), self._config)

    def _is_precise(self, hypothesis: Hypothesis, mounting: Pose) -> bool:
        metres, radians = deviations(hypothesis.filter.camera(mounting)[1])
        return metres < self._config.precision and np.degrees(radians) < self._config.turn_precision

    def _fix(self, found: Observation) -> Fix:
        pixels, covariance = found.view.pixels[found.keypoints], found.covariance + found.expected.error
        return Fix(found.measured, covariance, found.expected.keyframe, pixels=pixels, landmarks=found.landmarks)


def _have_met(first: Hypothesis, second: Hypothesis) -> bool:
    ours, theirs = first.observation, second.observation
    return bool(ours and theirs and first.is_confirmed and second.is_confirmed and is_same_pose(ours, theirs))
