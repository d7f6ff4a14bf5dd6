"""Sparse least squares over unknowns that come in blocks of six, and poses in bulk."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy.sparse import bsr_matrix, csc_matrix, csr_matrix, identity
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from duskloc.geometry import Pose, invert, make_pose, skew

SAMPLES = 32  # draws that tell a standard deviation to about an eighth


def differences(poses: Pose, origins: Pose) -> np.ndarray:
    """(N, 6): `geometry.difference` of each pair."""
    turns = Rotation.from_matrix(poses[:, :3, :3] @ origins[:, :3, :3].transpose(0, 2, 1)).as_rotvec()
    return np.hstack([poses[:, :3, 3] - origins[:, :3, 3], turns])


def advanced(origins: Pose, steps: np.ndarray) -> Pose:
    """(N, 4, 4): `geometry.advance` by each of (N, 6) steps."""
    turns = Rotation.from_rotvec(steps[:, 3:]).as_matrix()
    return make_pose(turns @ origins[..., :3, :3], origins[..., :3, 3] + steps[:, :3])


def rechained(origins: Pose, steps: np.ndarray) -> Pose:
    """The same to first order, but each pose moves along with the one before: turning a long chain does not tear it."""
    along = np.einsum("nij,nj->ni", carried(np.diff(origins[:, :3, 3], axis=0)), steps[:-1])
    links = invert(origins[:-1]) @ advanced(origins[1:], steps[1:] - along)
    return chained(advanced(origins[:1], steps[:1])[0], links)


def chained(first: Pose, links: Pose) -> Pose:
    """(N + 1, 4, 4) from the first pose and (N, 4, 4) `before_from_after`."""
    poses = np.array([*accumulate(links, np.matmul, initial=first)])
    return make_pose(Rotation.from_matrix(poses[:, :3, :3]).as_matrix(), poses[:, :3, 3])  # or rounding builds up


def sizes(steps: np.ndarray) -> np.ndarray:
    """(..., 2) metres and radians of (..., 6) steps."""
    return np.linalg.norm(steps.reshape(*steps.shape[:-1], 2, 3), axis=-1)


def carried(levers: np.ndarray) -> np.ndarray:
    """(N, 6, 6): from the step of a pose to that of another, fixed to it at each of (N, 3) levers."""
    jacobians = np.tile(np.eye(6), (len(levers), 1, 1))
    jacobians[:, :3, 3:] = -skew(levers)
    return jacobians


def both(rotations: np.ndarray) -> np.ndarray:
    """(N, 6, 6) that turn both halves of a step by (N, 3, 3) rotations."""
    doubled = np.zeros((len(rotations), 6, 6))
    doubled[:, :3, :3] = doubled[:, 3:, 3:] = rotations
    return doubled


def block_rows(width: int, *parts: tuple[np.ndarray, np.ndarray]) -> bsr_matrix:
    """A Jacobian that is `width` blocks wide. Each part gives every row (N,) a column and (N, R, C) a block there."""
    columns, blocks = (np.stack(each, 1) for each in zip(*parts, strict=True))
    count, each, rows, size = blocks.shape
    starts = each * np.arange(count + 1)
    return bsr_matrix((blocks.reshape(-1, rows, size), columns.ravel(), starts), (count * rows, width * size))


def cauchy(residuals: np.ndarray, width: float) -> np.ndarray:
    """(N,) factors for (N, R) residuals and their Jacobians, which leave those far beyond `width` little say."""
    return (1 + np.einsum("nr,nr->n", residuals, residuals) / width**2) ** -0.5


@dataclass(frozen=True, eq=False)
class Normal:
    """Normal equations. They add up over measurements."""

    hessian: bsr_matrix
    gradient: np.ndarray

    @classmethod
    def of(cls, jacobian: bsr_matrix, residuals: np.ndarray) -> "Normal":
        transposed = jacobian.T
        return cls(transposed @ jacobian, transposed @ residuals.ravel())

    @classmethod
    def prior(cls, values: np.ndarray, deviations: np.ndarray) -> "Normal":
        """Each of (B, 6) unknowns is zero, give or take its deviation."""
        diagonal = np.eye(6) / deviations[:, None]
        return cls.of(block_rows(len(values), (np.arange(len(values)), diagonal)), values / deviations)

    def __add__(self, other: "Normal") -> "Normal":
        return Normal(self.hessian + other.hessian, self.gradient + other.gradient)


class Posterior:
    """The Gauss-Newton step of normal equations, and its uncertainty."""

    def __init__(self, normal: Normal, poses: int) -> None:
        """The blocks after the first `poses` touch all others, so they are eliminated last."""
        blocks = np.append(_sparing_order(normal.hessian, poses), np.arange(poses, len(normal.gradient) // 6))
        self._order = (6 * blocks[:, None] + np.arange(6)).ravel()
        ordered = _reordered(normal.hessian, blocks).tocsr().T  # by columns, as it is symmetric
        self._factors = splu(ordered, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        self.step = -self._solve(normal.gradient[self._order]).reshape(-1, 6)

    def errors(self) -> np.ndarray:
        """(SAMPLES, B, 6) draws of the error that is left after the step."""
        upper = self._factors.U  # with no pivoting, the matrix is Uᵀ D⁻¹ U, where D is the diagonal of U
        noise = np.random.default_rng(0).normal(size=(len(self._order), SAMPLES))
        pushes = upper.T @ (noise / np.sqrt(np.abs(upper.diagonal()))[:, None])
        return self._solve(pushes[self._factors.perm_r]).T.reshape(SAMPLES, -1, 6)

    def _solve(self, ordered: np.ndarray) -> np.ndarray:
        return self._factors.solve(ordered)[np.argsort(self._order)]


def _reordered(hessian: bsr_matrix, blocks: np.ndarray) -> bsr_matrix:
    numbers = csr_matrix((1 + np.arange(len(hessian.indices)), hessian.indices, hessian.indptr))[blocks][:, blocks]
    numbers.sort_indices()
    return bsr_matrix((hessian.data[numbers.data - 1], numbers.indices, numbers.indptr), hessian.shape)


def _sparing_order(hessian: bsr_matrix, count: int) -> np.ndarray:
    """The first `count` blocks in minimum degree order, which keeps the factors sparse."""
    pattern = csc_matrix((np.ones(len(hessian.indices)), hessian.indices, hessian.indptr))[:count, :count]
    dominant = csc_matrix(pattern + 2 * count * identity(count))
    return np.argsort(splu(dominant, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).perm_c)
