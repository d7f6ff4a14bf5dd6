"""Localization from frame to frame: follow the landmarks in view, and search the whole map only when that fails."""

import numpy as np

from duskloc.geometry import Pose, separation
from duskloc.localize.belief import Belief
from duskloc.localize.evidence import FROM_COLD, WITH_PRIOR, Evidence, deviations, is_precise
from duskloc.localize.geometric import AMBIGUOUS, UNCALIBRATED, GeometricLocator
from duskloc.types import Estimate, Features, Fix, State
from duskloc.view import View

_NARROWEST, _WIDEST = 6.0, 30.0  # pixels around a landmark's predicted place
_BUDGET = 900  # landmarks looked for
_SCENE_DEPTH = 2.0  # metres, to turn doubt about the position into pixels
_FORGOTTEN = 2.0  # metres of standard deviation, past which a belief cannot even tell twin places apart
_FIXES_TO_JUMP = 3
_SAME_VIEW = 0.25, np.radians(10)


class Tracker:
    def __init__(self, locator: GeometricLocator) -> None:
        self._locator = locator
        self.reset()

    def reset(self) -> None:
        self._belief: Belief | None = None
        self._challenger: Belief | None = None  # where the images say that the camera has been carried to
        self._undecided: list[Pose] = []  # the places of the last ambiguous view
        self._last: tuple[int, Pose | None] | None = None  # stamp and odometry
        self._has_tracked = False
        self._is_contradicted = False  # by a view since the last fix: the belief is kept, but not published

    def set_pose(self, map_from_camera: Pose, covariance: np.ndarray) -> None:
        self.reset()
        self._belief = Belief(map_from_camera, covariance)

    def __call__(self, features: Features, odom_from_camera: Pose | None) -> Estimate:
        self._predict(features.stamp, odom_from_camera)
        found = self._observe(View(features)) if features.camera else UNCALIBRATED
        fix = found if isinstance(found, str) else found.fix(self._locator.lasting)
        raw, reason = (fix, "") if isinstance(fix, Fix) else (None, fix)
        if self._belief and not (self._challenger or self._is_contradicted) and is_precise(self._belief.covariance):
            self._has_tracked = True
            state = State.COASTING if isinstance(found, str) else State.TRACKING
            covariance = self._belief.covariance + self._locator.lasting
            return Estimate(features.stamp, state, self._belief.map_from_camera, covariance, raw, reason)
        if self._challenger or reason == AMBIGUOUS:
            return Estimate(features.stamp, State.AMBIGUOUS, reason=reason)
        return Estimate(features.stamp, State.LOST if self._has_tracked else State.INITIALIZING, reason=reason)

    def _predict(self, stamp: int, odom_from_camera: Pose | None) -> None:
        if odom_from_camera is not None and not np.isfinite(odom_from_camera).all():
            odom_from_camera = None
        if self._last and stamp < self._last[0]:  # a bag has looped
            self.reset()
        (before, odom_from_before), self._last = self._last or (stamp, None), (stamp, odom_from_camera)
        for belief in filter(None, (self._belief, self._challenger)):
            if odom_from_before is None or odom_from_camera is None:
                belief.glide((stamp - before) / 1e9)
            else:
                belief.follow(odom_from_before, odom_from_camera, (stamp - before) / 1e9)
        if self._belief and deviations(self._belief.covariance)[0] > _FORGOTTEN:
            self._belief = None
        if self._challenger and not is_precise(self._challenger.covariance):
            self._belief = self._challenger = None

    def _observe(self, view: View) -> Evidence | str:
        """Corrects the belief by the frame. Returns what it was corrected by, or why it was not."""
        belief = self._belief
        near = self._follow(view, belief) if belief else None
        if near and not near.shortfall(FROM_COLD):
            return self._accept(near)
        search = self._locator.search(view, belief.map_from_camera if belief else None)
        expected = [evidence for evidence in search.poses if belief and _agrees(belief, evidence)]
        if len(expected) == 1:
            return self._accept(expected[0])
        if near and not (search.poses and near.support < search.poses[0].support / 2):
            return self._accept(near)
        if len(search.poses) > 1:
            self._undecided = [evidence.alignment.map_from_camera for evidence in search.poses]
            self._belief = belief if expected else None
        return search.reason or self._relocate(search.poses[0])

    def _follow(self, view: View, belief: Belief) -> Evidence | None:
        metres, radians = deviations(belief.covariance)
        radius = 2 * view.focal * np.hypot(radians, metres / _SCENE_DEPTH)
        if not len(view) or radius > 2 * _WIDEST:
            return None
        evidence = Evidence(
            self._locator.align(view, belief.map_from_camera, np.clip(radius, _NARROWEST, _WIDEST), _BUDGET)
        )
        self._is_contradicted |= evidence.contradicts
        bar = WITH_PRIOR if radius < _WIDEST and not self._is_contradicted else FROM_COLD
        return evidence if not evidence.shortfall(bar) and _agrees(belief, evidence) else None

    def _accept(self, evidence: Evidence) -> Evidence:
        assert self._belief
        self._belief.correct(evidence.alignment.map_from_camera, evidence.covariance)
        self._adopt(self._belief)
        return evidence

    def _relocate(self, evidence: Evidence) -> Evidence | str:
        """The view fits one place only, and no belief expected it."""
        if isinstance(fix := evidence.fix(self._locator.lasting), str):
            return fix
        pose = fix.map_from_camera
        if any(np.less(separation(pose, place), _SAME_VIEW).all() for place in self._undecided):
            return AMBIGUOUS  # noise has favoured one twin, but nothing new has come into view
        if self._belief and is_precise(self._belief.covariance):
            if self._challenger and _agrees(self._challenger, evidence):
                self._challenger.correct(pose, evidence.covariance)
            else:
                self._challenger = Belief(pose, evidence.covariance)
            if self._challenger.fixes + 1 < _FIXES_TO_JUMP:
                return "the view contradicts the track; waiting for more fixes that agree"
        self._adopt(Belief(pose, evidence.covariance))
        return evidence

    def _adopt(self, belief: Belief) -> None:
        self._belief, self._challenger, self._undecided, self._is_contradicted = belief, None, [], False


def _agrees(belief: Belief, evidence: Evidence) -> bool:
    return belief.agrees(evidence.alignment.map_from_camera, evidence.covariance)
