"""Where two poses of one view disagree: between twins, or about furniture that has been moved."""

import numpy as np
from scipy.spatial import cKDTree

from duskloc.geometry import invert, separation, transform
from duskloc.keypoints.matching import unit_descriptors
from duskloc.localize.observation import Observation

BESIDE = 1.5, np.radians(30)  # metres and radians
_SAME_SPOT, _NEARBY, _CELL, _AROUND = 3, 7, 12, 16  # pixels
_LESS_FAMILIAR, _UNLIKE = 0.05, 0.2  # shortfalls in familiarity and in similarity
_LANDMARKS, _LOOKS, _SIGHTINGS = 4, 3, 5
_SAME_LINE, _SAME_SIZE = np.radians(2), 2.0
_OBJECT = 10  # sure inliers


def disputes(rival: Observation, observation: Observation) -> int:
    """Cells where the rival is sure of a landmark, and the pose has nothing like it, though its survey had the chance.

    It had if it mapped other things around there, from no worse a viewpoint, or if it looked along this very line of
    sight. Without that test, the better surveyed of two twins would win.
    """
    expected, found = observation.expected, cKDTree(observation.inliers.points[observation.weights > 0.5])
    to_found = found.query(rival.inliers.points[rival.sure], distance_upper_bound=_AROUND)[0]
    sure, to_found = rival.sure[to_found > _NEARBY], to_found[to_found > _NEARBY]
    if not len(sure) or not len(expected.points):
        return 0
    points, rows = rival.inliers.points[sure], rival.found[sure]
    distances, near = cKDTree(expected.points).query(points, 24, distance_upper_bound=_AROUND)
    near %= len(expected.points)  # those that are missing have no finite distance
    nearest = unit_descriptors(expected.descriptors[near[:, :4].ravel()]).reshape(len(sure), 4, -1)
    likeness = (nearest @ expected.upright[rival.keypoints[sure], :, None])[..., 0] * (distances[:, :4] < _SAME_SPOT)

    spots = transform(observation.map_from_camera @ invert(rival.map_from_camera), rival.inliers.positions[sure])
    is_unhidden = expected.ranges[near] < 1.5 * rival.expected.ranges[rows, None]
    is_familiar = expected.familiarity[near] > rival.expected.familiarity[rows, None] - _LESS_FAMILIAR
    was_mapped = np.isinf(to_found) & ((np.isfinite(distances) & is_unhidden & is_familiar).sum(1) >= _LANDMARKS)
    was_looked_at = (_looks(observation, spots) >= _LOOKS) & (rival.expected.sightings[rows] >= _SIGHTINGS)
    is_gap = _sure_around(observation, points) < _sure_around(rival, points) / 2  # not just a map that is thinner
    is_disputed = (was_mapped | was_looked_at) & is_gap & (likeness.max(1) < rival.similarities[sure] - _UNLIKE)
    return len(np.unique(points[is_disputed] // _CELL @ (1, 1000)))


def is_beside(first: Observation, second: Observation) -> bool:
    return bool(np.less(separation(first.map_from_camera, second.map_from_camera), BESIDE).all())


def is_split(first: Observation, second: Observation) -> bool:
    """Each is sure of other things. So something has been moved since the survey, and this view cannot tell what."""
    return all(
        len(one.sure) >= _OBJECT and np.isin(one.keypoints[one.sure], other.keypoints).mean() < 0.5
        for one, other in ((first, second), (second, first))
    )


def _sure_around(observation: Observation, points: np.ndarray) -> np.ndarray:
    return cKDTree(observation.inliers.points[observation.sure]).query_ball_point(points, _AROUND, return_length=True)


def _looks(observation: Observation, spots: np.ndarray) -> np.ndarray:
    """(N,) how many keyframes had each spot in view, along this camera's line of sight and at about its range."""
    view, keyframes = observation.view, observation.expected.map_from_keyframes
    sights, offsets = spots - observation.map_from_camera[:3, 3], spots - keyframes[:, None, :3, 3]  # (K, N, 3)
    local = offsets @ keyframes[:, :3, :3]
    is_inside = (np.abs(local[..., :2]) < 0.9 * view.reach / view.focal * local[..., 2:]).all(2)
    ranges, own = np.linalg.norm(offsets, axis=2), np.linalg.norm(sights, axis=1)
    is_along = (offsets * sights).sum(2) > np.cos(_SAME_LINE) * ranges * own
    return (is_inside & is_along & (ranges < _SAME_SIZE * own) & (own < _SAME_SIZE * ranges)).sum(0)
