"""A camera's pose from keypoints matched to landmarks. Distances on the image are in a `View`'s pixels."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from duskloc.geometry import Pose, advance, difference, invert, make_pose

INLIER = 2.5  # pixels
GATE = 25.0  # on a chi-square of 6 degrees, with room for errors that are not normal
DAMPING = np.diag(np.repeat([0.5, 0.25], 3) ** -2.0)  # the information about a pose of which only the room is known
_TRIPLES = np.random.default_rng(0).random((128, 3))  # as shares of the number of matches


@dataclass(frozen=True, eq=False)
class Prior:
    """Where the camera is predicted to be."""

    map_from_camera: Pose
    covariance: np.ndarray  # (6, 6)

    @cached_property
    def information(self) -> np.ndarray:
        return np.linalg.inv(self.covariance)

    def admits(self, map_from_camera: Pose) -> bool:
        innovation = difference(map_from_camera, self.map_from_camera)
        return bool(innovation @ self.information @ innovation < GATE)


@dataclass(frozen=True, eq=False)
class Correspondences:
    points: np.ndarray  # (M, 2) as in `View.points`
    positions: np.ndarray  # (M, 3) of the landmarks
    spreads: np.ndarray  # (M, 3) as in `Landmarks.spreads`
    focal: float

    def __getitem__(self, which: np.ndarray) -> "Correspondences":
        return Correspondences(self.points[which], self.positions[which], self.spreads[which], self.focal)

    def __len__(self) -> int:
        return len(self.points)

    def errors(self, map_from_camera: Pose) -> np.ndarray:
        residuals = project(map_from_camera, self.positions, self.focal) - self.points
        return np.hypot(residuals[:, 0], residuals[:, 1])


def project(map_from_camera: Pose, positions: np.ndarray, focal: float) -> np.ndarray:
    """(N, 2) points of the view. What lies behind the camera lands far outside it."""
    local = map_from_camera[:3, :3].T @ _offsets(map_from_camera, positions)
    return (local[:2] * (focal / np.maximum(local[2], 1e-6))).T


def ransac(matches: Correspondences) -> Pose | None:
    """The pose that most matches agree on. They should come best first."""
    if len(matches) < 6:
        return None
    settings = cv2.UsacParams()
    settings.threshold, settings.maxIterations, settings.confidence = 1.6 * INLIER, 600, 0.999
    settings.sampler, settings.score = cv2.SAMPLING_PROSAC, cv2.SCORE_METHOD_MSAC
    settings.loMethod, settings.final_polisher = cv2.LOCAL_OPTIM_NULL, cv2.NONE_POLISHER  # `refine` does better
    origin = matches.positions[0]  # OpenCV solves in float32, which cannot hold a map far from its own origin
    matrix = np.diag([matches.focal, matches.focal, 1.0])
    found, _, turn, shift, _ = cv2.solvePnPRansac(
        matches.positions - origin, matches.points, matrix, None, params=settings
    )  # type: ignore[call-overload]
    if not found or not np.isfinite(turn + shift).all():
        return None
    map_from_camera = invert(make_pose(cv2.Rodrigues(turn)[0], shift[:, 0]))
    map_from_camera[:3, 3] += origin
    return map_from_camera


def ransac_near(guess: Pose, matches: Correspondences, prior: Prior | None) -> Pose:
    """The same within some 30 pixels of a guess, where projection is linear and all samples are solved at once."""
    residuals, jacobians = linearize(guess, matches)
    triples = (_TRIPLES * len(matches)).astype(int)
    rows = jacobians.T[triples].reshape(-1, 6, 6)  # (samples, equations, 6)
    columns = rows.swapaxes(1, 2)
    hessians = columns @ rows + (prior.information if prior else DAMPING)
    steps = -np.linalg.solve(hessians, columns @ residuals.T[triples].reshape(-1, 6, 1))[..., 0]
    x, y = steps @ jacobians.swapaxes(0, 1) + residuals[:, None]
    return advance(guess, steps[np.minimum(x * x + y * y, (2 * INLIER) ** 2).sum(1).argmin()])


def refine(
    map_from_camera: Pose, matches: Correspondences, scales: tuple[float, ...], prior: Prior | None = None
) -> Pose:
    """A Gauss-Newton step for each width of a Cauchy loss."""
    for scale in scales:
        residuals, jacobians = linearize(map_from_camera, matches)
        weights = 1 / (1 + (residuals[0] ** 2 + residuals[1] ** 2) / scale**2)
        hessian, gradient = information(jacobians, weights), jacobians.reshape(6, -1) @ (residuals * weights).ravel()
        if prior:
            hessian += prior.information
            gradient += prior.information @ difference(map_from_camera, prior.map_from_camera)
        map_from_camera = advance(map_from_camera, -np.linalg.solve(hessian, gradient))
    return map_from_camera


def consensus(matches: Correspondences) -> Pose | None:
    pose = ransac(matches)
    if pose is None:
        return None
    inliers = matches[matches.errors(pose) < 2.5 * INLIER]
    return refine(pose, inliers, (3.0, 2.0)) if len(inliers) >= 8 else None


def information(jacobians: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(6, 6) about the pose, at 1 px of noise."""
    return (jacobians * weights).reshape(6, -1) @ jacobians.reshape(6, -1).T + 1e-3 * np.eye(6)


def _offsets(map_from_camera: Pose, positions: np.ndarray) -> np.ndarray:
    """(3, N) from the camera to each position. NumPy is far faster along long rows than across rows of three."""
    return np.ascontiguousarray(positions.T) - map_from_camera[:3, 3:]


def linearize(map_from_camera: Pose, matches: Correspondences) -> tuple[np.ndarray, np.ndarray]:
    """(2, M) residuals and their (6, 2, M) derivatives, both discounted along the way that a landmark is uncertain."""
    rotation = map_from_camera[:3, :3]
    x, y, z = offsets = _offsets(map_from_camera, matches.positions)
    local = rotation.T @ offsets
    nearness = 1 / np.maximum(local[2], 0.05)
    on_plane = local[:2] * nearness
    by_position = (rotation[:, :2, None] - rotation[:, 2, None, None] * on_plane) * (matches.focal * nearness)
    a, b, c = by_position
    rows = np.stack(
        [-a, -b, -c, b * z - c * y, c * x - a * z, a * y - b * x, on_plane * matches.focal - matches.points.T]
    )
    doubt = (by_position * matches.spreads.T[:, None]).sum(0)
    width = np.sqrt(1 + (doubt**2).sum(0))
    rows -= doubt * ((rows * doubt).sum(1) / (width * (width + 1)))[:, None]
    return rows[6], rows[:6]
