"""One place where the robot may be: a filter, a short window of what it has observed, and a score."""

from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from duskloc.geometry import Pose, deviations, separation
from duskloc.localize.evidence import contradiction, weigh
from duskloc.localize.filter import Filter
from duskloc.localize.guided import GuidedMatcher
from duskloc.localize.observation import Observation
from duskloc.localize.odometry import Motion
from duskloc.localize.visual_odometry import Tracks, flow
from duskloc.view import View

# What earlier views can add up to. A rival stays a margin short of a proven track, even with a convincing view: it
# wins only when that track is contradicted, never because the track is in a part of the building that is not mapped.
UNPROVEN, CHOSEN, PROVEN = 0.5, 1.5, 4.0

_NARROWEST, _WIDEST = 6.0, 30.0  # pixels around a landmark's predicted place
_SCENE_DEPTH = 2.0  # metres, to turn doubt about the position into pixels
_KEY_VIEWS = 4  # in the window, of each camera
_WHOLE_VIEW = np.array([1.5, 1.0])  # metres, or radians, after which a camera sees other things
_KEY_VIEW = 0.07  # of a whole view
_SLIP = 0.7  # of a step, when the wheels spin or the robot is pushed
_USUAL_SLIP = 0.2  # of that
_USUAL_SPEED = np.array([0.5, 0.5])  # metres and radians a second
_LINKED = 12  # keypoints that agree with the motion
_UNSURE = 5 * 10**9
_MOMENT = 10**9  # nanoseconds for which someone may stand in the way without putting the track in doubt


@dataclass(frozen=True, eq=False)
class KeyView:
    view: View
    landmarks: np.ndarray


class Hypothesis:
    """Members are replaced and never changed, so `fork` is cheap."""

    def __init__(self, filter_: Filter, is_proven: bool = False) -> None:
        self.filter, self.is_proven = filter_, is_proven  # it has been chosen, or was given
        self.settled = PROVEN if is_proven else 0.0  # the evidence of earlier views
        self.recent: tuple[float, ...] = (0.0,)  # the evidence of the last frames, which are of one view: newest first
        self.observation: Observation | None = None  # of this frame
        self.is_confirmed = self.is_linked = False  # by this frame: through the map, and through the last key view
        self.is_credible = is_proven  # some view has spoken for it
        self.may_have_ridden = False  # a lift, since its last key view
        self._slipped = -_UNSURE  # the stamp at which the wheels were last found wrong
        self._window: tuple[KeyView, ...] = ()  # newest first
        self._broken: tuple[int, int] | None = None  # the first and last stamps of views that fit neither
        self._has_wheels = False
        self._slip = np.zeros(2)  # metres and radians by which the last step is off, if the wheels have slipped

    @property
    def score(self) -> float:
        return self.settled + self.recent[0]

    @property
    def best_score(self) -> float:
        """What a rival has to beat, so that noise or one stray frame decides nothing."""
        return self.settled + max(self.recent)

    def is_broken(self, stamp: int) -> bool:
        """The view changed in a way that the motion does not explain: the robot may have been carried."""
        return self._broken is not None and (self._broken[1] == stamp or self._broken[1] - self._broken[0] > _MOMENT)

    def is_steady(self, stamp: int) -> bool:
        """It is proven, and its wheels have lately been right."""
        return self.is_proven and stamp - self._slipped > _UNSURE

    def fork(self) -> "Hypothesis":
        fork = copy(self)
        fork.filter = copy(self.filter)
        return fork

    def predict(self, motion: Motion) -> None:
        self.observation, self.is_confirmed, self.is_linked = None, False, False
        self._slip = np.zeros(2)
        self._has_wheels = motion.step is not None and (motion.was_read or self.filter.awaits_odometry)
        if motion.step is not None and self._has_wheels:
            speed = self.filter.speed
            self.filter.follow(motion.step, motion.step_seconds, motion.turn_axes)
            self._slip = _SLIP * abs(motion.step_seconds) * np.max([speed, self.filter.speed, _USUAL_SPEED], 0)
            if motion.stamp - self._slipped < _MOMENT:
                self.filter = self.filter.loosened(*self._slip)
            return
        if motion.was_read and not motion.is_read:
            self.filter.await_odometry()
        self.filter.glide(motion.seconds)

    def observe(self, view: View, base_from_camera: Pose, match: GuidedMatcher, budget: int) -> None:
        """Looks for the landmarks where the prediction puts them. If that shows little, it looks back instead."""
        prior = self.filter.prior(base_from_camera, self._slip * _USUAL_SLIP)
        metres, radians = deviations(prior.covariance)
        radius = 1.5 * view.focal * np.hypot(radians, metres / _SCENE_DEPTH)
        if radius > 2 * _WIDEST:
            return
        radius = np.clip(radius, _NARROWEST, _WIDEST)
        found = self.observation = match(view, prior.map_from_camera, radius, budget, prior)
        if (
            self.is_credible
            and (self.is_proven or self.recent[0] > 0)
            and (followed := self._follow(found, base_from_camera, match, budget))
        ):
            self.update(followed, base_from_camera)
            return
        is_telling = weigh(found) >= 0.5
        if self.is_proven and not is_telling:
            self._look_back(found, base_from_camera)
        # The wider the search, the more matches by chance.
        is_supported = found.firm_support > 2 + radius / 10 and self._broken is None
        if (is_telling or is_supported) and (prior.admits(found.measured) or self.admits(found, base_from_camera)):
            self.update(found, base_from_camera)

    def admits(self, observation: Observation, base_from_camera: Pose) -> bool:
        return self.filter.admits(
            observation.measured, observation.covariance + observation.expected.error, base_from_camera
        )

    def update(self, observation: Observation, base_from_camera: Pose) -> None:
        if not self.admits(observation, base_from_camera):
            predicted = self.filter.camera(base_from_camera)[0]
            self.filter = self.filter.loosened(*separation(observation.measured, predicted))
            self._slipped = observation.view.features.stamp
        half = observation.covariance / 2  # is the frame's noise, which frames that share their light share too
        noise, bias = half * observation.view.features.exposures, half + observation.expected.error
        self.filter.update(observation.measured, noise, bias, base_from_camera)
        self.observation, self.is_confirmed, self._broken = observation, True, None
        self.is_credible |= weigh(observation) >= 0.7

    def settle(self, view: View, base_from_camera: Pose, is_chosen: bool) -> None:
        """Once the camera has moved on, as much of the view's evidence is kept as there was of new landmarks."""
        if is_chosen and self.is_confirmed:
            self.settled, self.is_proven = max(self.settled, CHOSEN), True
        own = self._key_views(view)
        moved = self._moved(own[0], base_from_camera) if own else 0.0
        if self._broken or (own and moved < _KEY_VIEW) or not (self.is_confirmed or self.is_linked or view.is_clear):
            return
        if own and self._has_wheels and not self.is_confirmed and flow(view, own[0].view) < 1.5:
            return  # perhaps the wheels spin: see `_look_back`
        landmarks = self.observation.landmarks if self.observation and self.is_confirmed else np.zeros(0, int)
        if own and self.recent[0] > 0:
            new = ~np.isin(landmarks, np.concatenate([each.landmarks for each in own]))
            moved = min(moved, new.sum() / (len(new) + 1))
        most = self.settled if self.is_proven and not is_chosen else PROVEN
        self.settled = min(self.settled + min(moved, 1) * self.recent[0], most)
        self.may_have_ridden &= not (self.is_confirmed and weigh(self.observation) >= 1)
        for stale in own[_KEY_VIEWS - 1 :]:
            self.filter.forget(stale)
        self._window = KeyView(view, landmarks), *(each for each in self._window if each not in own[_KEY_VIEWS - 1 :])
        self.filter.remember(self._window[0], base_from_camera)

    def _follow(
        self, found: Observation, base_from_camera: Pose, match: GuidedMatcher, budget: int
    ) -> Observation | None:
        """If the prediction has lost most of the last key view's landmarks, wherever they have gone is the better pose.

        So wheels that slip are told from furniture that has been moved: that brings landmarks which are new.
        """
        last = next((each.landmarks for each in self._key_views(found.view)), found.landmarks)
        kept, expected = (np.isin(last, each).sum() for each in (found.landmarks, found.expected.landmarks))
        if len(last) < _LINKED or kept > 0.5 * expected:
            return None
        pose = match.among(found.view, last, found.map_from_camera)
        if pose is None or not self.filter.prior(base_from_camera, self._slip).admits(pose):
            return None
        followed = match(found.view, pose, _NARROWEST, budget)
        is_better = np.isin(last, followed.landmarks).sum() > 1.2 * kept + 4 and followed.support > found.support
        return followed if is_better and followed.firm_support > 4 else None

    def _look_back(self, observation: Observation, base_from_camera: Pose) -> None:
        """Visual odometry, which also tells whether the view follows from the last ones."""
        view, own = observation.view, self._key_views(observation.view)
        moved = self._moved(own[0], base_from_camera) if own else np.inf
        is_stalled = self._has_wheels and 0.17 < moved < np.inf and flow(view, own[0].view) < 1.5
        if own and not is_stalled and len(tracks := Tracks(view, [each.view for each in own])) >= _LINKED:
            rounds = [partial(tracks.normal_equations, scale=scale) for scale in (4.0, 2.0, 1.2)]
            loose = self.filter.loosened(*self._slip) if self._has_wheels else self.filter
            seen = loose.updated_by_motion(own, base_from_camera, rounds)
            self.is_linked = tracks.agreeing >= max(_LINKED, 0.3 * len(tracks))
            if self.is_linked and (not self._has_wheels or self.filter.has_slipped(seen)):
                self.filter, self._slipped = seen, view.features.stamp if self._has_wheels else self._slipped
            elif self.is_linked and moved >= _KEY_VIEW:  # else the same errors would count again
                self.filter = self.filter.updated_by_motion(own, base_from_camera, rounds[-1:])
        should_link = (
            moved < 0.3 and min(view.features.clear_keypoints, own[0].view.features.clear_keypoints) > 30 + 150 * moved
        )
        is_unexplained = observation.firm_support < 4 and (should_link or contradiction(observation) > 0.5)
        if self.is_linked:
            self._broken = None
        elif is_stalled or is_unexplained or ((self._broken or self.may_have_ridden) and not view.is_blind):
            self._broken = self._broken[0] if self._broken else view.features.stamp, view.features.stamp

    def _key_views(self, view: View) -> list[KeyView]:
        return [each for each in self._window if each.view.features.camera_name == view.features.camera_name]

    def _moved(self, since: KeyView, base_from_camera: Pose) -> float:
        """In whole views."""
        return float(np.sum(self.filter.moved_since(since, base_from_camera) / _WHOLE_VIEW))
