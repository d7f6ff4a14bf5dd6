"""A fix for a frame whose keypoints were followed from an earlier one: that frame's, moved on by their flow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duskloc.geometry import Pose, advance
from duskloc.keypoints.view import View
from duskloc.localize.observation import Observation
from duskloc.localize.pnp import DAMPING, Correspondences, information, linearize, project
from duskloc.types import Fix

_FEWEST, _AGREEING = 10, 0.6  # landmarks, and their share of those that were followed
_INLIER, _LEAST_NOISE = 2.0, 0.3  # pixels


class Anchor(NamedTuple):
    fix: Observation  # a camera's last
    seen_from_map: Pose  # takes the filter's poses to where that fix would put them


@dataclass(frozen=True, eq=False)
class Carried:
    fix: Fix
    noise: np.ndarray  # (6, 6): what the flow adds to the covariance
    is_as_guessed: bool  # the guess put most of the landmarks where they went


def carry(anchor: Observation, view: View, guess: Pose) -> Carried | None:
    """Each landmark moves on from where the anchor's pose put it, so a few give that pose, which hundreds fixed."""
    _, inliers, rows = np.intersect1d(
        anchor.view.rows[anchor.keypoints], view.features.followed_rows[view.rows], True, return_indices=True
    )
    if len(rows) < _FEWEST:
        return None
    seen = anchor.inliers[inliers]
    points = project(anchor.measured, seen.positions, view.focal) + view.points[rows] - seen.points
    matches = Correspondences(points, seen.positions, np.zeros_like(seen.spreads), view.focal)
    pose, is_as_guessed = guess, bool(np.mean(matches.errors(guess) < _INLIER) > 0.5)
    for scale in 4.0, 1.0:  # of a Cauchy loss
        residuals, jacobians = linearize(pose, matches)
        weights = 1 / (1 + (residuals**2).sum(0) / scale**2)
        covariance = np.linalg.inv(information(jacobians, weights) + DAMPING)
        step = -covariance @ jacobians.reshape(6, -1) @ (residuals * weights).ravel()
        pose = advance(pose, step)
    squares = ((residuals + np.tensordot(step, jacobians, 1)) ** 2).sum(0)
    agree = squares < _INLIER**2
    if agree.sum() < max(_FEWEST, _AGREEING * len(rows)):
        return None
    noise = covariance * (squares[agree].mean() + _LEAST_NOISE**2)
    pixels, landmarks = view.pixels[rows[agree]], anchor.landmarks[inliers[agree]]
    fix = Fix(pose, anchor.total_covariance + noise, anchor.expected.keyframe, False, pixels, landmarks)
    return Carried(fix, noise, is_as_guessed)
