"""Rigid poses as 4×4 matrices named `a_from_b`, in metres and radians.

Covariances are 6×6 in ROS's order: position x y z, then small rotations about the parent frame's fixed axes.
"""

import cv2
import numpy as np
import scipy  # loads `spatial` on first use, which spares the first two nodes half a second of their start
from numpy.typing import ArrayLike

Pose = np.ndarray  # (4, 4), or (..., 4, 4) where a function says so

# Body axes are x forward, y left, z up. Optical axes are z forward, x right, y down.
BODY_FROM_OPTICAL: Pose = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def make_pose(rotation: ArrayLike, position: ArrayLike) -> Pose:
    """From (..., 3, 3) rotation matrices and (..., 3) positions."""
    rotation = np.asarray(rotation)
    pose = np.zeros((*rotation.shape[:-2], 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = rotation, position, 1
    return pose


def pose_from_tum(values: ArrayLike) -> Pose:
    """From (7,) or (N, 7) `x y z qx qy qz qw`."""
    values = np.array(values, float)
    return make_pose(scipy.spatial.transform.Rotation.from_quat(values[..., 3:]).as_matrix(), values[..., :3])


def tum_from_pose(pose: Pose) -> np.ndarray:
    """(7,) or (N, 7) `x y z qx qy qz qw`."""
    quaternion = scipy.spatial.transform.Rotation.from_matrix(np.array(pose[..., :3, :3])).as_quat()
    return np.concatenate([pose[..., :3, 3], quaternion], axis=-1)


def planar_pose(x: float, y: float, yaw: float) -> Pose:
    """A body standing on the floor."""
    return advance(np.eye(4), np.array([x, y, 0, 0, 0, yaw]))


def yaw_of(pose: Pose) -> float:
    """The heading of a body's x axis."""
    return float(np.arctan2(pose[1, 0], pose[0, 0]))


def roll_of(map_from_camera: Pose, up: np.ndarray) -> float:
    """How far clockwise from the top of a camera's image the map's direction `up` points."""
    x, y, _ = up @ map_from_camera[:3, :3]
    return float(np.arctan2(x, -y))


def gaze_of(map_from_camera: Pose) -> np.ndarray:
    """(..., 3): the point that a camera looks at, at a distance usual indoors."""
    return map_from_camera[..., :3, 3] + 2.0 * map_from_camera[..., :3, 2]


def stance_of(map_from_camera: Pose) -> np.ndarray:
    """(..., 6) coordinates in which cameras are near when they stand together and look at the same things."""
    return np.concatenate([0.5 * map_from_camera[..., :3, 3], gaze_of(map_from_camera)], -1)


def invert(pose: Pose) -> Pose:
    """`b_from_a` of (..., 4, 4) `a_from_b`."""
    rotation = np.swapaxes(pose[..., :3, :3], -1, -2)
    return make_pose(rotation, -(rotation @ pose[..., :3, 3:])[..., 0])


def transform(a_from_b: Pose, points: np.ndarray) -> np.ndarray:
    """(N, 3) points of frame b, in frame a."""
    return points @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def separation(first: Pose, second: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Metres and radians between (..., 4, 4) poses."""
    cosine = ((first[..., :3, :3] * second[..., :3, :3]).sum((-1, -2)) - 1) / 2
    return np.linalg.norm(first[..., :3, 3] - second[..., :3, 3], axis=-1), np.arccos(np.clip(cosine, -1, 1))


def difference(pose: Pose, origin: Pose) -> np.ndarray:
    """The (6,) step, in a covariance's coordinates, that takes `origin` to `pose`."""
    turn = cv2.Rodrigues(pose[:3, :3] @ origin[:3, :3].T)[0][:, 0]
    return np.concatenate([pose[:3, 3] - origin[:3, 3], turn])


def advance(origin: Pose, step: np.ndarray) -> Pose:
    """The inverse of `difference`."""
    return make_pose(cv2.Rodrigues(step[3:].astype(float))[0] @ origin[:3, :3], origin[:3, 3] + step[:3])


def interpolate(first: Pose, second: Pose, fraction: float) -> Pose:
    """Linear in position, spherical in rotation, as tf2 does it."""
    return advance(first, fraction * difference(second, first))


def skew(vectors: np.ndarray) -> np.ndarray:
    """(..., 3, 3) matrices with `skew(a) @ b == cross(a, b)`."""
    matrices = np.zeros((*vectors.shape, 3))
    matrices[..., 2, 1], matrices[..., 0, 2], matrices[..., 1, 0] = vectors[..., 0], vectors[..., 1], vectors[..., 2]
    return matrices - np.swapaxes(matrices, -1, -2)


def lever(source: Pose, target: Pose) -> np.ndarray:
    """(6, 6): how an error of `source` moves `target`, a frame fixed rigidly to it. Both have the same parent."""
    jacobian = np.eye(6)
    jacobian[:3, 3:] = -skew(target[:3, 3] - source[:3, 3])
    return jacobian


def move_covariance(covariance: np.ndarray, source: Pose, target: Pose) -> np.ndarray:
    """The covariance of `target`, a frame fixed rigidly to the uncertain `source`."""
    jacobian = lever(source, target)
    return jacobian @ covariance @ jacobian.T


def deviations(covariance: np.ndarray) -> tuple[float, float]:
    """Standard deviations in metres and radians, each along its worst direction."""
    metres, radians = np.sqrt(np.abs(np.linalg.eigvalsh([covariance[:3, :3], covariance[3:, 3:]])[:, -1]))
    return metres, radians
