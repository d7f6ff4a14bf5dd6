"""Every pose that a view may have, with nothing known beforehand: retrieve distinct places, match, and solve PnP."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from duskloc.camera import Camera
from duskloc.geometry import Pose, deviations, invert, roll_of, separation, stance_of
from duskloc.keypoints.matching import similar_pairs, unit_descriptors
from duskloc.keypoints.view import View
from duskloc.localize.evidence import weigh
from duskloc.localize.guided import GuidedMatcher
from duskloc.localize.observation import Observation
from duskloc.localize.pnp import INLIER, Correspondences, project
from duskloc.localize.retrieval import Retrieval
from duskloc.localize.score import CONVINCING, MARGIN
from duskloc.maps import Map
from duskloc.types import Features

MOST_TWINS = 20  # an aisle of identical shelves has that many; most places have none
_DEEPER = 5  # times as many keyframes are retrieved as are looked at for an easy view
_DISTINCT = 0.9  # in stance: keyframes that are nearer to each other show one place
_PLACES, _ATTEMPTS, _KEYFRAMES_A_PLACE = 10, 4, 4
_SIMILAR = 0.55
_VOTERS, _SAMPLED_LANDMARKS, _MOST_LANDMARKS = 150, 400, 2000
_RIVAL_VOTES = 0.3  # of the best pose's: a place with so many must be looked into
_EXPLAINED = 3 * INLIER  # pixels: a match this near to where a known pose puts it speaks for no other pose
_OWN_LOOK, _FIRST_LOOK, _SECOND_LOOK = 400, 1500, 2500  # landmarks looked for
_IDEAL = Camera(1, 1, 260, 260, 0, 0)  # whose pixels are those of a `View`
_ROLLS = np.radians([0, 36, -36, 72, -72, 108, -108, 144, -144, 180])


class Relocalizer:
    def __init__(self, map_: Map, match: GuidedMatcher, candidates: int) -> None:
        self._match, self._landmarks, self._candidates = match, match.landmarks, candidates
        self._retrieve, self._poses = Retrieval(map_.places), map_.map_from_cameras
        self._map, self._stances = map_, stance_of(self._poses)
        self._look_alikes: dict[int, list[Pose]] = {}

    def __call__(
        self, view: View, known: Sequence[Observation] = (), hints: Sequence[Pose] = (), thorough: bool = True
    ) -> list[Observation]:
        """Poses other than the `known` ones. With `thorough`, a view that fits nowhere gets a deeper search."""
        retrieved = self._retrieve(view.features.place, _DEEPER * self._candidates)
        if not len(retrieved):
            return []
        guess = known[0].map_from_camera if known else self._poses[retrieved[0]]
        near = [self._match.keyframes_near(pose)[1][:2] for pose in (*hints, *(each.map_from_camera for each in known))]
        places = self._distinct(np.concatenate([*near, retrieved]))
        found = self._search(view, places, roll_of(guess, self._landmarks.up), known, patience=1)
        if thorough and max(map(weigh, [*known, *found]), default=0) < MARGIN:
            ranked, roll = self._rerank(view, retrieved)
            found += self._search(view, self._distinct(ranked), roll, [*known, *found], patience=2)
        return found

    def look_alikes(self, keyframe: int) -> list[Pose]:
        """`twin_from_here` for each other place that fits the map's own, noiseless view from a keyframe."""
        if keyframe not in self._look_alikes:
            view, pose = self._view_from(keyframe), self._poses[keyframe]
            twins = self(view, [self._match(view, pose, 4, _OWN_LOOK)], thorough=False) if len(view) > 12 else []
            self._look_alikes[keyframe] = [
                twin.map_from_camera @ invert(pose) for twin in twins if weigh(twin) >= MARGIN
            ]
        return self._look_alikes[keyframe]

    def _view_from(self, keyframe: int) -> View:
        seen, pose = (
            np.random.default_rng(0).permutation(self._landmarks.seen_by(keyframe))[:600],
            self._poses[keyframe],
        )
        points = project(pose, self._landmarks.positions.take(seen, 0), _IDEAL.focal)
        descriptors, place = self._landmarks.descriptors.take(seen, 0), self._map.places[keyframe]
        view = View(Features(0, _IDEAL, self._map.extractor, place, points, descriptors, clear_keypoints=len(seen)))
        view.descriptors = view.upright(-roll_of(pose, self._landmarks.up))
        return view

    def _search(
        self, view: View, places: list[np.ndarray], roll: float, known: Sequence[Observation], patience: int
    ) -> list[Observation]:
        """Tries the place with the most matches that no pose explains yet, until too few are left for a rival.

        Twins cost no attempt: the best of some of them would pass for the right one.
        """
        upright = view.upright(roll)
        samples = [self._sample(place[0]) for place in places]
        landmarks, owners = np.concatenate(samples), np.repeat(np.arange(len(places)), list(map(len, samples)))
        rows, columns, similarities = similar_pairs(upright[:_VOTERS], self._descriptors(landmarks), _SIMILAR)
        pairs, ballots = self._match.correspondences(view, rows, landmarks[columns]), owners[columns] * _VOTERS + rows

        def tally(counted: np.ndarray) -> np.ndarray:
            best = np.zeros(len(places) * _VOTERS, np.float32)
            np.maximum.at(best, ballots[counted], _votes(similarities[counted]))
            return best.reshape(len(places), -1).sum(1)

        poses, untried = list(known), np.ones(len(places), bool)
        explained = _is_explained(pairs, poses)
        attempts = _ATTEMPTS
        while attempts and len(poses) < MOST_TWINS:
            votes = tally(~explained) * untried
            if votes.max() <= _RIVAL_VOTES * tally(explained).max():
                break
            pose = self._solve_place(view, upright, places[votes.argmax()], poses)
            found = None if pose is None else self._examine(view, pose)
            if found and found.support > 5 and not any(is_same_pose(found, other) for other in poses):
                poses.append(found)
                explained |= _is_explained(pairs, [found])
                attempts -= found.support < 0.7 * max(each.support for each in poses) or weigh(found) < MARGIN
                continue
            untried[votes.argmax()], attempts = False, attempts - 1
            if not (patience := patience - 1):
                break
        return poses[len(known) :]

    def _distinct(self, keyframes: np.ndarray) -> list[np.ndarray]:
        """Ranked keyframes gathered into places, so that a densely mapped one cannot crowd out its twin."""
        places: list[np.ndarray] = []
        while len(keyframes) and len(places) < _PLACES:
            near = np.linalg.norm(self._stances[keyframes] - self._stances[keyframes[0]], axis=1) < _DISTINCT
            places.append(keyframes[near][:_KEYFRAMES_A_PLACE])
            keyframes = keyframes[~near]
        return places

    def _solve_place(
        self, view: View, upright: np.ndarray, keyframes: np.ndarray, known: Sequence[Observation]
    ) -> Pose | None:
        landmarks, sightings = np.unique(self._landmarks.seen_by_any(keyframes), return_counts=True)
        landmarks = landmarks[np.argsort(-sightings, kind="stable")[:_MOST_LANDMARKS]]
        rows, columns, similarities = similar_pairs(upright, self._descriptors(landmarks), _SIMILAR)
        free = ~_is_explained(self._match.correspondences(view, rows, landmarks[columns]), known)
        return self._match.solve(view, landmarks, (rows[free], columns[free], similarities[free]))

    def _examine(self, view: View, pose: Pose) -> Observation:
        """A pose from one part of the view is off in the others, so a weak one gets a second chance to spread."""
        best = self._match(view, pose, 8, _FIRST_LOOK)
        if best.support < 3 or (weigh(best) == CONVINCING and deviations(best.covariance)[0] < 0.015):
            return best
        for radius in (12, 24, 8) if best.support > 7 else (24,):
            best = max(best, self._match(view, best.map_from_camera, radius, _SECOND_LOOK), key=attrgetter("support"))
            if weigh(best) == CONVINCING:
                break
        return best

    def _rerank(self, view: View, keyframes: np.ndarray) -> tuple[np.ndarray, float]:
        """For a hard view: its strongest keypoints rank the keyframes anew, and tell how the camera is rolled."""
        usual = roll_of(self._poses[keyframes[0]], self._landmarks.up)
        voted = _ROLLS[self._tally(view, keyframes[:_PLACES], _ROLLS).max(1).argmax()]
        # The vote is mere chance when none of these shows the place, so the usual roll stays in the running.
        rolls = np.array([voted] if np.cos(voted - usual) > np.cos(_ROLLS[1] / 2) else [voted, usual])
        votes = self._tally(view, keyframes, rolls)
        winner = votes.max(1).argmax()
        return keyframes[np.argsort(-votes[winner], kind="stable")], rolls[winner]

    def _tally(self, view: View, keyframes: np.ndarray, rolls: np.ndarray) -> np.ndarray:
        """(rolls, keyframes): each keypoint votes by its most similar landmark among a sample of the keyframe's."""
        voters = np.concatenate([view.upright(roll)[:_VOTERS] for roll in rolls])
        best = [(self._descriptors(self._sample(k)) @ voters.T).max(0, initial=_SIMILAR) for k in keyframes]
        return _votes(np.array(best)).reshape(len(keyframes), len(rolls), -1).sum(2).T

    def _sample(self, keyframe: int) -> np.ndarray:
        seen = self._landmarks.seen_by(keyframe)
        return seen[:: len(seen) // _SAMPLED_LANDMARKS + 1]

    def _descriptors(self, landmarks: np.ndarray) -> np.ndarray:
        return unit_descriptors(self._landmarks.descriptors.take(landmarks, 0))


def is_same_pose(first: Observation, second: Observation) -> bool:
    """They put the same landmarks on the same keypoints, or are too close for the choice to matter."""
    metres, radians = separation(first.map_from_camera, second.map_from_camera)
    is_near, is_close = metres < 1, metres < 0.15 and radians < np.radians(4)
    inliers = first.inliers[first.sure] if len(first.sure) >= 10 else first.inliers
    return bool(is_close or (is_near and _is_explained(inliers, [second]).mean() > 0.7))


def _is_explained(matches: Correspondences, poses: Sequence[Observation]) -> np.ndarray:
    explained = np.zeros(len(matches), bool)
    for each in poses:
        explained |= matches.errors(each.map_from_camera) < _EXPLAINED
    return explained


def _votes(similarities: np.ndarray) -> np.ndarray:
    return (similarities - _SIMILAR) ** 2
