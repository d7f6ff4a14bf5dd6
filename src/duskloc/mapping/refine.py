"""Bundle adjustment that mends the jitter of the given poses while they hold the map in its frame and scale."""

import numpy as np
from scipy.linalg import solve
from scipy.sparse import bsr_matrix
from scipy.spatial.transform import Rotation

from duskloc.geometry import make_pose, skew
from duskloc.mapping.sightings import Sightings
from duskloc.mapping.triangulate import renumber, sum_by, triangulate

_SIGHTINGS_A_KEYFRAME = 150
_STEPS = 8
# Keypoints' errors are not independent, and no calibration is perfect: the images count for less than they claim.
_PIXEL_DEVIATION = 2.0


def refine_poses(sightings: Sightings, tracks: np.ndarray, given: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """`doubt` is how many metres and radians the `given` poses may be off."""
    chosen = _long_tracks(sightings, tracks)
    if not chosen.any():
        return given
    sightings, tracks = sightings[chosen], renumber(tracks[chosen])
    prior = np.tile(np.repeat(doubt, 3) ** -2.0, len(given))
    poses, points = given, triangulate(sightings, tracks, given)[0]
    moved = np.zeros(6 * len(given))
    for scale in np.geomspace(max(2 * doubt[1] * np.median(sightings.focals), 1), 1, _STEPS):
        pose_step, point_step = _step(sightings, tracks, poses, points, scale, prior, moved)
        moved += pose_step.ravel()
        turns = Rotation.from_rotvec(pose_step[:, 3:]).as_matrix()
        poses, points = make_pose(turns @ poses[:, :3, :3], poses[:, :3, 3] + pose_step[:, :3]), points + point_step
    return poses


def _long_tracks(sightings: Sightings, tracks: np.ndarray) -> np.ndarray:
    """A mask of the sightings of each keyframe's longest tracks."""
    lengths = np.bincount(tracks)[tracks]
    order = np.lexsort((-lengths, sightings.keyframes))
    rank = np.arange(len(order)) - np.searchsorted(sightings.keyframes[order], sightings.keyframes[order])
    return np.isin(tracks, tracks[order[rank < _SIGHTINGS_A_KEYFRAME // 2]])


def _step(
    sightings: Sightings,
    tracks: np.ndarray,
    poses: np.ndarray,
    points: np.ndarray,
    scale: float,
    prior: np.ndarray,
    moved: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """One Gauss-Newton step under a Cauchy loss of width `scale`, with the points eliminated first."""
    keyframes = sightings.keyframes
    local = sightings.in_camera(points[tracks], poses)
    residuals = sightings.residuals(local)
    weights = (1 + (residuals**2).sum(1) / scale**2) ** -0.5 * (local[:, 2] > 0.05) / _PIXEL_DEVIATION
    depths = np.maximum(local[:, 2], 0.05)
    by_local = np.zeros((len(local), 3, 3))
    by_local[:, 0, 0] = by_local[:, 1, 1] = sightings.focals / depths
    by_local[:, :2, 2] = -local[:, :2] * (sightings.focals / depths**2)[:, None]
    by_local[:, 2, 2] = sightings.depth_weights
    by_point = weights[:, None, None] * by_local @ poses[keyframes, :3, :3].transpose(0, 2, 1)
    by_pose = np.concatenate([-by_point, by_point @ skew(points[tracks] - poses[keyframes, :3, 3])], 2)
    residuals = (residuals * weights[:, None])[..., None]

    point_t, pose_t = by_point.transpose(0, 2, 1), by_pose.transpose(0, 2, 1)
    point_covariance = np.linalg.inv(sum_by(tracks, point_t @ by_point, len(points)) + 0.1 * np.eye(3))
    point_gradient = sum_by(tracks, point_t @ residuals, len(points))
    coupling, rows = pose_t @ by_point, np.searchsorted(keyframes, np.arange(len(poses) + 1))
    shape = (6 * len(poses), 3 * len(points))
    coupled = bsr_matrix((coupling, tracks, rows), shape)
    eliminated = bsr_matrix((coupling @ point_covariance[tracks], tracks, rows), shape)
    own = bsr_matrix((sum_by(keyframes, pose_t @ by_pose, len(poses)), np.arange(len(poses)), np.arange(len(rows))))
    reduced = (own - eliminated @ coupled.T).toarray() + np.diag(prior)
    gradient = sum_by(keyframes, pose_t @ residuals, len(poses)).ravel() + prior * moved
    pose_step = -solve(reduced, gradient - eliminated @ point_gradient.ravel(), assume_a="pos")
    point_step = -point_covariance @ (point_gradient + (coupled.T @ pose_step).reshape(-1, 3, 1))
    return pose_step.reshape(-1, 6), point_step[..., 0]
