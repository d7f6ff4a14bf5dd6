"""One place where the robot may be: a filter, a short window of what it has observed, and a score."""

from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from duskloc.geometry import Pose, deviations, difference, invert, separation
from duskloc.keypoints.view import View
from duskloc.localize.carry import Anchor, carry
from duskloc.localize.disputes import BESIDE
from duskloc.localize.evidence import FLAT, change, contradiction, weigh
from duskloc.localize.filter import Filter
from duskloc.localize.guided import GuidedMatcher
from duskloc.localize.observation import Observation
from duskloc.localize.odometry import Motion
from duskloc.localize.pnp import Prior
from duskloc.localize.score import MARGIN, PAST_FURNITURE, Score
from duskloc.localize.visual_odometry import Tracks, is_unmoved
from duskloc.localize.wheels import SLIP, SLIP_LASTS, SLIPPED, USUAL_SLIP, Wheels
from duskloc.transforms import SECOND
from duskloc.types import Fix

TELLING, _CREDIBLE = 0.5, 0.7  # weights of a view
_NARROWEST, _WIDEST = 6.0, 30.0  # pixels around a landmark's predicted place
_SCENE_DEPTH = 2.0  # metres, to turn doubt about the position into pixels
_WHOLE_VIEW = np.array([1.5, 1.0])  # metres, or radians, after which a camera sees other things
_KEY_VIEW, _STALLED, _OVERLAPPING = 0.07, 0.17, 0.3  # of a whole view
_KEY_VIEWS = 4  # in the window, of each camera
_LINKED = 12  # keypoints or landmarks that tie two views together
_FIRM = 4.0  # firm support that chance does not give
_SCALE_ERROR = 0.08  # of visual odometry with no wheels, where only earlier views give the scale
_DRAG, _UTTER_CHANGE = np.diag(np.repeat([0.15, 0.04], 3) ** 2), 12  # metres and radians, at so many regions
_PULLS = 8  # frames that one piece of furniture pulls the same way
_FOLLOWED_SLIP = 0.28  # of a step, as a standard deviation: the gate then admits about one whole step
_LEAP = 0.3  # metres
_STANDING = 0.05  # metres a second


@dataclass(frozen=True, eq=False)
class KeyView:
    view: View  # which names its camera
    landmarks: np.ndarray
    support: float


class Hypothesis:
    def __init__(self, filter_: Filter, score: Score) -> None:
        self.filter, self.score, self.wheels = filter_, score, Wheels()
        self.observation: Observation | None = None  # of this frame, where the filter predicted the camera
        self.fix: Observation | None = None  # the same, if it bore the prediction out
        self.is_linked = False  # this frame follows from the last key view
        self.is_credible = score.is_proven  # some view has spoken for it
        self.is_outdone = False  # at the last described frame, by a pose close beside it
        self.has_stood_blind = False  # since the map last convinced it: the robot may have ridden a lift
        self._was_vague = False  # at the last frame
        self._anchors: dict[str, Anchor] = {}  # of each camera
        self._window: tuple[KeyView, ...] = ()  # newest first
        self._stamp, self._seconds = 0, 0.0  # of this frame, and since the last
        self._fixed: tuple[str, int] | None = None  # the camera and the stamp of the last fix
        self._unscaled = 0.0  # metres by sight alone since the last fix
        self._broken: tuple[int, int] | None = None  # the first and last stamps of views that fit nothing known

    @property
    def is_broken(self) -> bool:
        """The view has changed beyond what the motion explains. Someone passing by is forgiven once they are gone."""
        first, last = self._broken or (0, -1)
        return last == self._stamp or last - first > SECOND

    @property
    def is_steady(self) -> bool:
        return self.score.is_trusted and not self.wheels.slipped_lately

    def is_seen_beside(self, view: View) -> bool:
        """Another camera has just had a fix, so the robot has not been carried off, whatever this one shows."""
        camera, stamp = self._fixed or (view.features.camera_name, 0)
        return camera != view.features.camera_name and self._stamp - stamp < SECOND / 2

    def fork(self) -> "Hypothesis":
        fork = copy(self)
        fork.filter, fork.score, fork.wheels = copy(self.filter), copy(self.score), copy(self.wheels)
        return fork

    def predict(self, motion: Motion) -> None:
        self.observation, self.fix, self.is_linked = None, None, False
        self._stamp, self._seconds, self._was_vague = motion.stamp, abs(motion.seconds), not self.filter.is_precise
        self.filter = self.wheels.predict(self.filter, motion)

    def observe(self, view: View, base_from_camera: Pose, match: GuidedMatcher, budget: int) -> None:
        """Looks for the landmarks where the prediction puts them. If that shows little, it looks back instead."""
        prior, radius = self._search_window(view, base_from_camera)
        if radius > 2 * _WIDEST and self.score.is_proven and self.wheels.gave_step_lately:
            self._look_back(view, base_from_camera)  # which bridges a reading that was missed, or beyond belief
            prior, radius = self._search_window(view, base_from_camera)
        if radius > 2 * _WIDEST:
            return
        radius = np.clip(radius, _NARROWEST, _WIDEST)
        found = self.observation = match(view, prior.map_from_camera, radius, budget, prior)
        if followed := self._follow(found, base_from_camera, match, budget):
            self.update(followed, base_from_camera)
            return
        is_telling = weigh(found) >= TELLING
        if self.score.is_proven and not (is_telling or self.is_linked):
            self._look_back(view, base_from_camera)
        is_supported = found.firm_support > 2 + radius / 10 and not self._broken  # a wider search finds more by chance
        if (is_telling or is_supported) and (prior.admits(found.measured) or self.admits(found, base_from_camera)):
            self.update(found, base_from_camera, self._drag(found))

    def admits(self, observation: Observation, base_from_camera: Pose) -> bool:
        is_within = self.filter.admits(observation.measured, observation.total_covariance, base_from_camera)
        return is_within and not self.suspects(observation, base_from_camera)

    def suspects(self, fix: Observation, base_from_camera: Pose) -> bool:
        """The fix is beside the track, further than the wheels can have erred, and may rest on one movable thing."""
        if not (self.score.is_proven and self.wheels.gave_step_lately) or self.has_stood_blind:
            return False
        pose, covariance = self.filter.camera(base_from_camera)
        leap = separation(fix.measured, pose)
        is_aside = leap[0] > max(_LEAP, 3 * deviations(covariance)[0]) and np.less(leap, BESIDE).all()
        return bool(is_aside and (change(fix) or fix.thickness < FLAT))

    def update(self, fix: Observation, base_from_camera: Pose, drag: float = 0.0) -> None:
        self.score.has_lapsed |= self._was_vague and self.score.is_proven and not self.filter.is_precise
        if self.is_outdone and not (self.filter.is_precise or self.wheels.gave_step):  # a step lost between two poses
            self.score.has_lapsed, self.score.excused = True, PAST_FURNITURE
        pull = difference(fix.measured, self.filter.map_from_base @ base_from_camera)
        self._fuse(fix, fix.measured, drag**2 * (_DRAG + _PULLS * np.outer(pull, pull)), base_from_camera)
        self.observation, self.fix, self._broken = fix, fix, None
        self.is_credible |= weigh(fix) >= _CREDIBLE

    def carry_on(self, view: View | None, base_from_camera: Pose) -> Fix | None:
        """For a frame whose keypoints were only followed. It moves the pose, and is no evidence for it."""
        anchor = self._anchors.get(view.features.camera_name) if view else None
        if view and anchor and anchor.fix.view.features.stamp == view.features.followed_from:
            guess = anchor.seen_from_map @ self.filter.map_from_base @ base_from_camera
            if carried := carry(anchor.fix, view, guess):
                if self.wheels.gave_step and not carried.is_as_guessed:
                    self.filter = self.wheels.distrust(
                        self.filter, np.array(separation(carried.fix.map_from_camera, guess))
                    )
                if not self.wheels.gave_step or self.wheels.slipped_within(SLIP_LASTS):
                    self._fuse(anchor.fix, carried.fix.map_from_camera, carried.noise, base_from_camera)
                self._fixed = view.features.camera_name, self._stamp
                return carried.fix  # wheels that grip tell the way better, and the anchor must not count again
        if not self.wheels.put_off_check() and view and self.score.is_proven:
            self._look_back(view, base_from_camera)
        return None

    def _fuse(self, fix: Observation, map_from_camera: Pose, noise: np.ndarray, base_from_camera: Pose) -> None:
        """A pose that rests on this fix, and has further `noise` of its own."""
        innovation = np.array(separation(map_from_camera, self.filter.map_from_base @ base_from_camera))
        is_admitted = self.filter.admits(map_from_camera, fix.total_covariance + noise, base_from_camera)
        if is_admitted and not self.wheels.slips_on(innovation):
            self.wheels.is_slipping = False
        else:
            self.filter = self.wheels.distrust(self.filter, innovation)
        half = fix.covariance / 2  # is the frame's noise, which frames that share their light share too
        noise = noise + half * fix.view.features.exposures
        before = self.filter.map_from_base
        self.filter.update(map_from_camera, noise, half + fix.expected.error, base_from_camera)
        self._fixed, self._unscaled = (fix.view.features.camera_name, self._stamp), 0.0
        base_from_map = invert(self.filter.map_from_base)
        self._anchors = {
            name: Anchor(old, seen @ before @ base_from_map) for name, (old, seen) in self._anchors.items()
        }
        self._anchors[self._fixed[0]] = Anchor(fix, map_from_camera @ invert(base_from_camera) @ base_from_map)

    def settle(self, view: View | None, base_from_camera: Pose, is_chosen: bool) -> None:
        """Once the camera has moved on, the view joins the window, and its evidence is kept as far as it was new."""
        self.has_stood_blind |= not (self.fix or self.is_linked) and bool(self.filter.speed[0] < _STANDING)
        if view is None or self._broken or not (self.fix or self.is_linked or view.is_clear):
            return
        own = self._key_views(view)
        novelty = min(self._moved(own[0], base_from_camera), 1) if own else 0.0
        if own and (novelty < _KEY_VIEW or (not self.fix and self._is_stalled(view, own[0]))):
            return
        landmarks = self.fix.landmarks if self.fix else np.zeros(0, int)
        if own and self.score.lasting > 0:
            new = ~np.isin(landmarks, np.concatenate([each.landmarks for each in own]))
            novelty = min(novelty, new.sum() / (len(new) + 1))
        self.score.settle(novelty, is_chosen)
        self.has_stood_blind &= not (self.fix and weigh(self.fix) >= MARGIN)
        key, stale = KeyView(view, landmarks, self.fix.support if self.fix else 0.0), own[_KEY_VIEWS - 1 :]
        for each in stale:
            self.filter.forget(each)
        self._window = key, *(each for each in self._window if each not in stale)
        self.filter.remember(key, base_from_camera)

    def _search_window(self, view: View, base_from_camera: Pose) -> tuple[Prior, float]:
        """The predicted camera, and the pixels by which landmarks may lie off their predicted places."""
        prior = self.filter.prior(base_from_camera, self.wheels.slip(USUAL_SLIP))
        metres, radians = deviations(prior.covariance)
        return prior, 1.5 * view.focal * np.hypot(radians, metres / _SCENE_DEPTH)

    def _follow(
        self, found: Observation, base_from_camera: Pose, match: GuidedMatcher, budget: int
    ) -> Observation | None:
        """If the prediction has lost most of the last key view's landmarks, the better pose is where they have gone.

        So wheels that slip are told from furniture that has been moved, whose landmarks are new to the track.
        """
        key = next(iter(self._key_views(found.view)), None)
        if key is None or len(last := key.landmarks) < _LINKED or not self.is_credible or self.score.at_best < MARGIN:
            return None
        if self.score.excused and not self.wheels.is_slipping:  # its landmarks may be the very ones that were moved
            return None
        kept, expected = (np.isin(last, each).sum() for each in (found.landmarks, found.expected.landmarks))
        pose = match.among(found.view, last, found.map_from_camera) if kept <= expected / 2 else None
        if pose is None or not self.filter.prior(base_from_camera, self.wheels.slip(_FOLLOWED_SLIP)).admits(pose):
            return None
        followed = match(found.view, pose, _NARROWEST, budget)
        is_better = np.isin(last, followed.landmarks).sum() > 1.2 * kept + 4 and followed.support > found.support
        if not is_better or followed.firm_support <= _FIRM:
            return None
        # If the key view fits better too when it leaps along, nothing has slipped since: this is another pose of both.
        then, now = self.filter.remembered(key), self.filter.map_from_base @ base_from_camera
        along = followed.map_from_camera @ invert(now) @ then
        before = match(key.view, along, _NARROWEST, budget)
        has_stayed = separation(before.measured, along)[0] < separation(before.measured, then)[0]
        return None if has_stayed and before.support > key.support else followed

    def _drag(self, fix: Observation) -> float:
        """From 0 to 1: how much of the fix may lie on furniture that has been moved.

        Seen from afar that fits the old map within a pixel or two, and it would pull the pose along as it nears.
        """
        if not (self.score.is_proven and self.wheels.gave_step):
            return 0.0
        if self.wheels.is_slipping and (self.score.is_trusted or self.wheels.slipped_lately):
            return 0.0
        return max(min(change(fix) / _UTTER_CHANGE, 1.0), self.is_outdone)

    def _look_back(self, view: View, base_from_camera: Pose) -> None:
        """Visual odometry, which also tells whether the view follows from the last ones."""
        own, found = self._key_views(view), self.observation
        moved = self._moved(own[0], base_from_camera) if own else np.inf
        is_stalled = bool(own) and moved > _STALLED and self._is_stalled(view, own[0])
        is_noise = view.is_blind and view.features.exposures > 1  # which a stack carries along with the wheels
        for skipped in range(0 if is_stalled or is_noise else len(own)):  # someone may have filled the newest
            keys = own[skipped:]
            if len(tracks := Tracks(view, [each.view for each in keys])) >= _LINKED:
                rounds = [partial(tracks.normal_equations, scale=scale) for scale in (4.0, 2.0, 1.2)]
                seen = self.filter.loosened(self.wheels.slip(SLIP)).updated_by_motion(keys, base_from_camera, rounds)
                self.is_linked = tracks.agreeing >= max(_LINKED, 0.3 * len(tracks))
            if self.is_linked or not view.is_clear:
                break
        if not self.is_linked and self.is_seen_beside(view):
            return
        if not self.is_linked:
            # The less the camera has moved, the fewer keypoints it takes to expect some of them again.
            should_link = moved < _OVERLAPPING and min(view.clear, own[0].view.clear) > 30 + 150 * moved
            is_unexplained = found and found.firm_support < _FIRM and (should_link or contradiction(found) > 0.5)
            if is_stalled or is_unexplained or ((self._broken or self.has_stood_blind) and not view.is_blind):
                self._broken = self._broken[0] if self._broken else self._stamp, self._stamp
            return
        self._broken = None
        self.wheels.is_slipping &= self.wheels.slipped_within(SLIP_LASTS)  # one look agrees with a loosened filter
        innovation = np.array(separation(seen.map_from_base, self.filter.map_from_base))
        if has_slipped := self.wheels.gave_step and (innovation > SLIPPED).any():
            self.filter = self.wheels.distrust(self.filter, innovation)
            self.filter.drift((innovation[0] / 3) ** 2)  # the wheels gave the scale too
        if not self.wheels.gave_step:
            before, self.filter = self._unscaled, seen
            self._unscaled += seen.speed[0] * self._seconds
            self.filter.drift(_SCALE_ERROR**2 * (self._unscaled**2 - before**2))
        elif has_slipped or moved >= _KEY_VIEW:  # in between, the same errors would count again
            self.filter = self.filter.updated_by_motion(keys, base_from_camera, rounds[-1:])

    def _key_views(self, view: View) -> list[KeyView]:
        return [each for each in self._window if each.view.features.camera_name == view.features.camera_name]

    def _moved(self, since: KeyView, base_from_camera: Pose) -> float:
        """In whole views."""
        moved = separation(self.filter.remembered(since), self.filter.map_from_base @ base_from_camera)
        return float(np.sum(moved / _WHOLE_VIEW))

    def _is_stalled(self, view: View, since: KeyView) -> bool:
        """The wheels turn, and the image stands still."""
        return self.wheels.gave_step and is_unmoved(view, since.view)
