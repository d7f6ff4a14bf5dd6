"""The localizer's one loop: predict, match, retrieve distinct places, update, decide."""

from dataclasses import replace

import numpy as np

from duskloc.config.localize import LocalizeConfig
from duskloc.geometry import Pose, deviations, invert, move_covariance
from duskloc.keypoints.view import View
from duskloc.localize.cameras import Cameras
from duskloc.localize.evidence import contradiction, weigh
from duskloc.localize.filter import Filter
from duskloc.localize.guided import GuidedMatcher
from duskloc.localize.hypothesis import TELLING, Hypothesis
from duskloc.localize.odometry import Odometry
from duskloc.localize.relocalization import Relocalizer
from duskloc.localize.rifts import mark_rifts
from duskloc.localize.rivals import distinct, judge, survivors, wins
from duskloc.localize.score import CONVINCING, MARGIN, PROVEN, Score
from duskloc.maps import Map
from duskloc.transforms import SECOND
from duskloc.types import Estimate, Features, Refusal, State

_BUDGET = 900  # landmarks looked for; twice as many to tell twins apart
_SURPRISE = 4.0  # more regions without their landmarks than at the last search call for another
_CALM = 3 * SECOND  # between searches, while nothing speaks against the track


class Tracker:
    def __init__(self, map_: Map, config: LocalizeConfig) -> None:
        self._config, self._match = config, GuidedMatcher(map_)
        self._relocalize = Relocalizer(map_, self._match, config.candidates)
        self.reset()

    def reset(self) -> None:
        self._hypotheses: list[Hypothesis] = []
        self._chosen: Hypothesis | None = None  # whose pose was published for the last frame
        self._odometry, self._cameras = Odometry(), Cameras()
        self._given: tuple[Pose, np.ndarray] | None = None
        self._searched, self._searched_thoroughly, self._missing = -SECOND, -SECOND, 0.0
        self._verdict, self._has_tracked = Estimate(0, State.INITIALIZING, reason=Refusal.NO_MATCH), False

    def set_pose(self, map_from_camera: Pose, covariance: np.ndarray) -> None:
        """Of the next frame's camera."""
        self.reset()
        self._given = map_from_camera, covariance

    def __call__(self, features: Features, odom_from_camera: Pose | None, base_from_camera: Pose | None) -> Estimate:
        if self._cameras.has_looped(features):
            self.reset()
        if (mounting := self._cameras.mounting(features.camera_name, base_from_camera)) is None:
            return Estimate(features.stamp, State.LOST, reason=Refusal.UNMOUNTED)

        motion = self._odometry(
            features.stamp, None if odom_from_camera is None else odom_from_camera @ invert(mounting)
        )
        for hypothesis in self._hypotheses:
            hypothesis.predict(motion)
        if self._given:
            given = Hypothesis(self._filter(*self._given, mounting), Score(PROVEN, (0.0,), is_proven=True))
            self._hypotheses, self._given = [given], None

        shown = self._cameras.view(features, odom_from_camera, self._chosen.filter.speed.max() if self._chosen else 0.0)
        view, blind = (shown, None) if isinstance(shown, View) else (None, shown)
        if features.followed_from:
            return self._carry_on(features.stamp, view, mounting)
        if view:
            for hypothesis in self._hypotheses:
                hypothesis.observe(view, mounting, self._match, _BUDGET if self._chosen else 2 * _BUDGET)
            if self._is_search_due(features.stamp):
                self._search(view, mounting)
            self._add_look_alikes(view, mounting)

        self._hypotheses = distinct(self._hypotheses)
        mark_rifts(self._hypotheses, mounting)
        judge(self._hypotheses)
        self._verdict = self._decide(features.stamp, mounting, blind)

        self._hypotheses = survivors(self._hypotheses, self._chosen)
        for hypothesis in self._hypotheses:
            hypothesis.settle(view, mounting, hypothesis is self._chosen)
        return self._verdict

    def _carry_on(self, stamp: int, view: View | None, mounting: Pose) -> Estimate:
        """A frame whose keypoints were only followed leaves the last verdict standing."""
        fixes = {each: each.carry_on(view, mounting) for each in self._hypotheses}
        if self._chosen and self._chosen.is_broken:
            self._chosen, self._verdict = None, Estimate(stamp, State.LOST, reason=Refusal.CONTRADICTED)
        if (chosen := self._chosen) is None:
            return replace(self._verdict, stamp=stamp)
        if not chosen.filter.is_precise:
            return Estimate(stamp, State.LOST, reason=Refusal.IMPRECISE)
        if fixes[chosen]:
            return Estimate(stamp, State.TRACKING, *chosen.filter.camera(mounting), fixes[chosen])
        state = State.OFF_MAP if self._verdict.state is State.OFF_MAP else State.COASTING
        return Estimate(stamp, state, *chosen.filter.camera(mounting), reason=Refusal.NO_MATCH)

    def _is_search_due(self, stamp: int) -> bool:
        """On every frame while lost, and the more rarely the less there is to doubt."""
        chosen, waited = self._chosen, stamp - self._searched
        if chosen is None:
            twins = [each.score.now for each in self._hypotheses[:2] if each.fix and weigh(each.fix) >= MARGIN]
            return waited >= SECOND or len(twins) < 2 or abs(twins[0] - twins[1]) >= MARGIN / 2
        seen = chosen.observation
        if not (seen or chosen.is_linked) or chosen.is_broken or chosen.has_stood_blind:
            return True
        if seen and seen.missing > self._missing + _SURPRISE:
            return True
        is_calm = seen is not None and (weigh(seen) >= CONVINCING or (chosen.is_linked and not contradiction(seen)))
        return waited >= (_CALM if is_calm else SECOND)

    def _search(self, view: View, mounting: Pose) -> None:
        """A pose that a hypothesis predicted continues it; any other starts its own."""
        stamp, tracked = view.features.stamp, self._chosen.observation if self._chosen else None
        self._searched, self._missing = stamp, tracked.missing if tracked else 0.0
        if thorough := not tracked and stamp - self._searched_thoroughly > SECOND / 4:
            self._searched_thoroughly = stamp
        adrift, known = [each for each in self._hypotheses if not each.fix], [e.fix for e in self._hypotheses if e.fix]
        hints = [each.filter.map_from_base @ mounting for each in adrift if each.score.is_proven]
        for found in self._relocalize(view, known, hints, thorough):
            parent = next((each for each in adrift if each.admits(found, mounting)), None)
            if parent and weigh(found) >= (TELLING if parent.filter.is_precise else MARGIN):
                hypothesis = parent.fork()  # a vague one may fit several
                for each in self._hypotheses:  # and owes as much to those that were found before
                    if parent.score.is_proven and each.fix and parent.admits(each.fix, mounting):
                        each.score = replace(parent.score, has_lapsed=True, excused=each.score.excused)
                self._hypotheses = [each for each in self._hypotheses if each is not parent]
            else:
                hypothesis = Hypothesis(self._filter(found.measured, np.eye(6), mounting), Score())
            hypothesis.update(found, mounting)
            self._hypotheses.append(hypothesis)

    def _add_look_alikes(self, view: View, mounting: Pose) -> None:
        """A poor view finds one twin and misses the other. So before one is believed, the map names the rest."""
        fixes = [each.fix for each in self._hypotheses if each.fix and weigh(each.fix) >= TELLING]
        best = max(fixes, key=weigh, default=None)
        if best is None:
            return
        tracked = self._chosen.observation if self._chosen and not self._chosen.has_stood_blind else None
        if tracked and weigh(tracked) > weigh(best) - MARGIN / 4:
            return
        covariance = np.diag(np.repeat(deviations(best.total_covariance), 3) ** 2)
        for twin_from_here in self._relocalize.look_alikes(best.expected.keyframe):
            pose = twin_from_here @ best.measured
            twin = next((each for each in self._hypotheses if each.filter.admits(pose, covariance, mounting)), None)
            if twin is None:
                self._hypotheses.append(twin := Hypothesis(self._filter(pose, covariance, mounting), Score()))
                twin.observe(view, mounting, self._match, 2 * _BUDGET)
            twin.is_credible = True

    def _decide(self, stamp: int, mounting: Pose, blind: Refusal | None) -> Estimate:
        self._hypotheses.sort(key=lambda each: -each.score.now)
        self._chosen, lost = None, State.LOST if self._has_tracked else State.INITIALIZING
        if not self._hypotheses:
            return Estimate(stamp, lost, reason=blind or Refusal.NO_MATCH)
        leader, *rivals = self._hypotheses
        if not leader.score.beats_unmapped or not (leader.score.is_trusted or leader.fix):
            is_broken = any(each.is_broken for each in self._hypotheses)
            return Estimate(stamp, lost, reason=blind or (Refusal.CONTRADICTED if is_broken else Refusal.UNCONVINCING))
        if not wins(leader, rivals):
            return Estimate(stamp, State.AMBIGUOUS, reason=Refusal.AMBIGUOUS)
        leans_on_wheels = weigh(leader.fix) < TELLING if leader.fix else leader.is_linked
        if not leader.filter.is_precise or (leans_on_wheels and leader.wheels.is_slipping):
            return Estimate(stamp, lost, reason=Refusal.IMPRECISE)
        self._chosen, self._has_tracked = leader, True
        if leader.fix:
            leader.score.prove([rival.score for rival in rivals])
            return Estimate(stamp, State.TRACKING, *leader.filter.camera(mounting), leader.fix.as_fix())
        state = State.OFF_MAP if leader.is_linked else State.COASTING
        return Estimate(stamp, state, *leader.filter.camera(mounting), reason=blind or Refusal.NO_MATCH)

    def _filter(self, map_from_camera: Pose, covariance: np.ndarray, mounting: Pose) -> Filter:
        base = map_from_camera @ invert(mounting)
        return Filter(base, move_covariance(covariance, map_from_camera, base), self._config)
