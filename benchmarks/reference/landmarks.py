"""Landmarks from a survey's known poses: matches along epipolar lines are chained into tracks and triangulated."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from duskloc.geometry import Pose, invert, skew
from reference.features import LocalFeatures, View

PARTNERS, LEAST_BASELINE = 6, 0.08  # of each keyframe; metres
TOLERANCE = 4.0  # pixels
FEWEST_VIEWS, TRIALS = 3, 8


def triangulate_survey(
    views: list[View], map_from_cameras: Pose, places: np.ndarray, features: LocalFeatures
) -> list[np.ndarray]:
    """For each view, the (N, 3) positions of its keypoints, which are NaN where there is no landmark."""
    counts = [len(view.rays) for view in views]
    starts, rays = np.cumsum([0, *counts]), np.concatenate([view.rays for view in views])
    links = np.concatenate([starts[pair] + rows for pair, rows in _matches(views, map_from_cameras, places, features)])
    _, tracks = connected_components(coo_matrix((np.ones(len(links)), links.T), (len(rays),) * 2), directed=False)
    projections, owners = invert(map_from_cameras)[:, :3], np.repeat(np.arange(len(views)), counts)
    positions, rng, order = np.full((len(rays), 3), np.nan), np.random.default_rng(0), np.argsort(tracks)

    def intersect(members: np.ndarray) -> np.ndarray:
        cameras = projections[owners[members]]
        equations = (rays[members, :2, None] * cameras[:, 2:] - cameras[:, :2]).reshape(-1, 4)
        point = np.linalg.svd(equations, full_matrices=False)[2][-1]
        return point / point[3]

    def inliers(members: np.ndarray, point: np.ndarray) -> np.ndarray:
        seen = projections[owners[members]] @ point
        errors = np.linalg.norm(seen[:, :2] / seen[:, 2:] - rays[members, :2], axis=1) * views[0].focal
        return members[(seen[:, 2] > 0.1) & (errors < TOLERANCE)]

    for track in np.split(order, np.flatnonzero(np.diff(tracks[order])) + 1):
        while len(track) >= FEWEST_VIEWS:  # false matches chain several landmarks into one track
            guesses = (intersect(rng.choice(track, 2, replace=False)) for _ in range(min(len(track), TRIALS)))
            if len(best := max((inliers(track, guess) for guess in guesses), key=len)) < FEWEST_VIEWS:
                break
            positions[best], track = intersect(best)[:3], np.setdiff1d(track, best)
    return np.split(positions, starts[1:-1])


def _matches(
    views: list[View], map_from_cameras: Pose, places: np.ndarray, features: LocalFeatures
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Pairs of views that look alike, each with the (M, 2) rows of their matching keypoints."""
    for first, view in enumerate(views):
        apart = np.linalg.norm(map_from_cameras[:, :3, 3] - map_from_cameras[first, :3, 3], axis=1) > LEAST_BASELINE
        alike = np.argsort(-places @ places[first])
        for second in alike[apart[alike]][:PARTNERS]:
            ours, theirs = features.match(view.descriptors, views[second].descriptors)
            second_from_first = invert(map_from_cameras[second]) @ map_from_cameras[first]
            lines = view.rays[ours] @ (skew(second_from_first[:3, 3]) @ second_from_first[:3, :3]).T
            distances = np.abs((lines * views[second].rays[theirs]).sum(1)) / np.linalg.norm(lines[:, :2], axis=1)
            yield [first, second], np.c_[ours, theirs][distances * view.focal < TOLERANCE]
