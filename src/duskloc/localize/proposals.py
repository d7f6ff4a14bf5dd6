"""Poses that a frame may have, with nothing known beforehand but some likely keyframes."""

import numpy as np

from duskloc.geometry import Pose, roll_of
from duskloc.localize.alignment import INLIER, Aligner
from duskloc.localize.pnp import Correspondences, ransac, refine
from duskloc.maps import Map
from duskloc.matching import mutual, similar_pairs, unit_descriptors
from duskloc.view import View

_SIMILAR = 0.55
_MOST_LANDMARKS = 2000
_MOST_MATCHES, _FEWEST_INLIERS = 150, 8
_ITERATIONS = 600
_VOTERS, _SAMPLED_LANDMARKS, _ROLL_WITNESSES = 150, 400, 10
_ROLLS = np.radians([0, 36, -36, 72, -72, 108, -108, 144, -144, 180])


class Proposer:
    def __init__(self, map_: Map, aligner: Aligner) -> None:
        self._aligner, self._landmarks, self._poses = aligner, aligner.landmarks, map_.map_from_cameras

    def match(self, view: View, keyframes: np.ndarray, roll: float | None) -> tuple[Correspondences, float]:
        """Matches with the keyframes' landmarks, best first, and how good they are all told.

        Without a `roll`, the camera is taken to be rolled like the first keyframe.
        """
        landmarks, descriptors = self._seen_most(keyframes)
        upright = view.upright(roll_of(self._poses[keyframes[0]], self._landmarks.up) if roll is None else roll)
        rows, columns, similarities = mutual(*similar_pairs(upright, descriptors, _SIMILAR))
        best = np.argsort(-similarities, kind="stable")[:_MOST_MATCHES]
        return self._aligner.correspondences(view, rows[best], landmarks[columns[best]]), _votes(similarities).sum()

    def rerank(self, view: View, keyframes: np.ndarray) -> tuple[np.ndarray, float]:
        """For a hard frame: its strongest keypoints rank the keyframes anew, and tell how the camera is rolled."""
        usual = roll_of(self._poses[keyframes[0]], self._landmarks.up)
        voted = _ROLLS[self._tally(view, keyframes[:_ROLL_WITNESSES], _ROLLS).max(1).argmax()]
        # The vote is mere chance when no witness shows the place, so the usual roll stays in the running.
        rolls = np.array([voted] if np.cos(voted - usual) > np.cos(_ROLLS[1] / 2) else [voted, usual])
        votes = self._tally(view, keyframes, rolls)
        winner = votes.max(1).argmax()
        return keyframes[np.argsort(-votes[winner], kind="stable")], rolls[winner]

    def sharing(self, keyframes: np.ndarray, landmarks: np.ndarray, share: float) -> np.ndarray:
        """A mask of the keyframes that see at least a share of the landmarks."""
        wanted = np.zeros(len(self._landmarks.positions), bool)
        wanted[landmarks] = True
        counts = [np.count_nonzero(wanted.take(self._landmarks.seen_by(keyframe))) for keyframe in keyframes]
        return np.array(counts) >= share * len(landmarks)

    def _tally(self, view: View, keyframes: np.ndarray, rolls: np.ndarray) -> np.ndarray:
        """(rolls, keyframes): each keypoint votes by its most similar landmark among a sample of the keyframe's."""
        voters, best = np.concatenate([view.upright(roll)[:_VOTERS] for roll in rolls]), []
        for seen in map(self._landmarks.seen_by, keyframes):
            sample = self._landmarks.descriptors.take(seen[:: len(seen) // _SAMPLED_LANDMARKS + 1], 0)
            best.append((unit_descriptors(sample) @ voters.T).max(0, initial=_SIMILAR))
        return _votes(np.array(best)).reshape(len(keyframes), len(rolls), -1).sum(2).T

    def _seen_most(self, keyframes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        landmarks, sightings = np.unique(self._landmarks.seen_by_any(keyframes), return_counts=True)
        landmarks = landmarks[np.argsort(-sightings, kind="stable")[:_MOST_LANDMARKS]]
        return landmarks, unit_descriptors(self._landmarks.descriptors.take(landmarks, 0))


def consensus(matches: Correspondences) -> Pose | None:
    pose = ransac(matches, 1.6 * INLIER, _ITERATIONS)
    if pose is None:
        return None
    inliers = matches[matches.errors(pose) < 2.5 * INLIER]
    return refine(pose, inliers, (3.0, 2.0))[0] if len(inliers) >= _FEWEST_INLIERS else None


def _votes(similarities: np.ndarray) -> np.ndarray:
    return (similarities - _SIMILAR) ** 2
