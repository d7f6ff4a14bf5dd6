"""The images' part of the bundle adjustment. The points are eliminated, so only poses and lenses are left."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np

from duskloc.camera import Camera
from duskloc.geometry import skew
from duskloc.keypoints.view import View
from duskloc.mapping.solve.linear import Normal, block_rows, cauchy
from duskloc.mapping.solve.tracks import Observations
from duskloc.mapping.solve.unknowns import Setting, Unknowns, with_lens
from duskloc.mapping.triangulate import sum_by

KEYPOINT_NOISE = 0.35  # pixels of a `View`: the median error where the camera model is right
_NEAREST, _USUAL, _FARTHEST = 0.15, 3.0, 200.0  # metres
_CHUNK = 30_000  # tracks at a time, which bounds the memory
_DAMPING = np.diag([1.0, 1.0, 0.3])  # for a point with no parallax
_UNSEEN = 100.0  # pixels: the error of a point that is not in front of its camera
_NUDGE = 1e-5


@dataclass(frozen=True, eq=False)
class Optics:
    names: list[str]  # of the robot's cameras
    cameras: list[Camera]  # the different calibrations, as they were given
    owners: list[int]  # of each, in `names`
    numbers: np.ndarray  # (K,) each keyframe's, in `cameras`
    focals: np.ndarray  # (K,) as in `View`

    @classmethod
    def of(cls, views: Iterable[View]) -> "Optics":
        names, kinds, numbers, focals = dict[str, int](), dict[tuple[Camera, int], int](), [], []
        for view in views:
            assert view.features.camera is not None
            kind = view.features.camera, names.setdefault(view.features.camera_name, len(names))
            numbers.append(kinds.setdefault(kind, len(kinds)))
            focals.append(view.focal)
        cameras, owners = zip(*kinds, strict=True)
        return cls(list(names), list(cameras), list(owners), np.array(numbers), np.array(focals))

    @property
    def of_keyframes(self) -> np.ndarray:
        """(K,) the owner of each."""
        return np.array(self.owners)[self.numbers]

    def rays(self, seen: Observations) -> np.ndarray:
        """(O, 2) on the plane z = 1, by the lenses as they were given."""
        rays, numbers = np.empty((len(seen), 2)), self.numbers[seen.keyframes]
        for number in np.unique(numbers):
            rays[numbers == number] = self.cameras[number].unproject(seen.pixels[numbers == number])
        return rays

    def misses(self, seen: Observations, local: np.ndarray, lenses: np.ndarray) -> np.ndarray:
        """(O, 2) pixels of a `View`, from each sighting to where its (O, 3) point of the camera's frame appears.

        Measured on the plane z = 1 instead, they would shrink with a longer focal length, which would then win.
        """
        misses, numbers = np.empty((len(seen), 2)), self.numbers[seen.keyframes]
        for number in np.flatnonzero(np.bincount(numbers)):
            camera, rows = self.cameras[number], numbers == number if len(self.cameras) > 1 else slice(None)
            pixels = with_lens(camera, lenses[self.owners[number]]).project(local[rows])
            misses[rows] = (pixels - seen.pixels[rows]) / camera.focal
        return misses * self.focals[seen.keyframes, None]


class Bundle:
    """A point is a direction and an inverse depth in its first keyframe: it may be far, and moves with that pose."""

    def __init__(self, seen: Observations, optics: Optics, landmarks: np.ndarray | None = None) -> None:
        """With (T, 3) `landmarks`, the tracks are of those, and they stay where they are."""
        self.optics, self.landmarks = optics, landmarks
        first = seen[np.unique(seen.tracks, return_index=True)[1]]
        self.hosts = first.keyframes
        rays = np.nan_to_num(optics.rays(first))
        self.points = np.column_stack([rays, 1 / np.where(first.depths > 0, first.depths, _USUAL)])
        self.deviation = 1.0  # pixels: keypoints' errors are not independent, so they count for less than they claim
        self.seen = seen[:0]
        self.extend(seen)

    def extend(self, more: Observations) -> None:
        """With further sightings of the same tracks."""
        seen = Observations.join([self.seen, more])
        self.seen = seen[np.argsort(seen.tracks, kind="stable")]
        self.errors = np.zeros(len(seen))  # pixels of a `View`, as last computed
        self.certainties = np.zeros(len(self.points))  # of the inverse depths: 1 / standard deviation

    @property
    def median_error(self) -> float:
        return float(np.median(self.errors)) if len(self.errors) else 0.0

    @property
    def misfit(self) -> float:
        """How many times larger the errors are than keypoints' own. What is beyond those does not average out."""
        return max(1, self.median_error / KEYPOINT_NOISE)

    def positions(self, poses: np.ndarray) -> np.ndarray:
        """(T, 3) in the map."""
        local = np.column_stack([self.points[:, :2], np.ones(len(self.points))]) / self.points[:, 2:]
        return np.einsum("nij,nj->ni", poses[self.hosts, :3, :3], local) + poses[self.hosts, :3, 3]

    def fit_points(self, unknowns: Unknowns, width: float) -> None:
        """One Gauss-Newton step of the points alone, under a robust loss of `width` pixels."""
        for chunk in self._chunks(unknowns) if self.landmarks is None else ():
            chunk.fit_points(width)

    def normal(self, unknowns: Unknowns, width: float) -> Normal:
        """At the points that fit the present poses."""
        return reduce(add, (chunk.normal(width) for chunk in self._chunks(unknowns)))

    def _chunks(self, unknowns: Unknowns) -> Iterator["_Chunk"]:
        for first, last in pairwise([*range(0, len(self.points), _CHUNK), len(self.points)]):
            rows = slice(*np.searchsorted(self.seen.tracks, [first, last]))
            yield _Chunk(self, unknowns, slice(first, last), rows)


class _Chunk:
    """Some of a bundle's tracks, at given poses."""

    def __init__(self, bundle: Bundle, unknowns: Unknowns, tracks: slice, rows: slice) -> None:
        self.unknowns, self.optics, self.seen = unknowns, bundle.optics, bundle.seen[rows]
        self.points, self.errors, self.certainties = (
            bundle.points[tracks],
            bundle.errors[rows],
            bundle.certainties[tracks],
        )
        self.tracks, self.is_fixed = self.seen.tracks - tracks.start, bundle.landmarks is not None
        poses, hosts = unknowns.poses[self.seen.keyframes], unknowns.poses[bundle.hosts[self.seen.tracks]]
        self.camera_from_map = np.ascontiguousarray(poses[:, :3, :3].transpose(0, 2, 1))
        # (O, 3, 3) and (O, 3): the point in the camera, times its inverse depth, is `linear @ point + constant`
        self.linear = self.camera_from_map @ np.dstack([hosts[:, :3, :2], hosts[:, :3, 3] - poses[:, :3, 3]])
        ahead = hosts[:, :3, 2]
        if bundle.landmarks is not None:
            self.points[:] = 0, 0, 1
            ahead = bundle.landmarks[self.seen.tracks] - hosts[:, :3, 3]
        self.constant = np.einsum("nij,nj->ni", self.camera_from_map, ahead)
        self.deviation = bundle.deviation
        self.lenses = unknowns.settings[Setting.LENS]

    def fit_points(self, width: float) -> None:
        _, residuals, _, by_point, _ = self._linearize(width)
        transposed = by_point.transpose(0, 2, 1)
        information = sum_by(self.tracks, transposed @ by_point, len(self.points)) + _DAMPING
        gradient = sum_by(self.tracks, transposed @ residuals[..., None], len(self.points))
        self.points -= np.linalg.solve(information, gradient)[..., 0]
        self.points[:, 2] = self.points[:, 2].clip(1 / _FARTHEST, 1 / _NEAREST)

    def normal(self, width: float) -> Normal:
        if not self.is_fixed:
            self.fit_points(width)
        local, residuals, by_local, by_point, weights = self._linearize(width)
        unknowns, keyframes = self.unknowns, self.seen.keyframes
        by_pose = np.dstack([-self.points[self.tracks, 2, None, None] * by_local @ self.camera_from_map,
                             by_local @ skew(local) @ self.camera_from_map])  # fmt: skip
        by_lens = np.zeros_like(by_pose)
        for entry in np.flatnonzero((unknowns.freedom[Setting.LENS] > 1e-6).any(0)):
            nudged = self.optics.misses(self.seen, local, self.lenses + _NUDGE * np.eye(6)[entry])
            by_lens[:, :2, entry] = np.nan_to_num(nudged * weights[:, None] - residuals[:, :2]) / _NUDGE
        parts = [(keyframes, by_pose), (unknowns.columns(Setting.LENS, unknowns.owners[keyframes]), by_lens)]
        jacobian = block_rows(unknowns.width, *parts[: 1 + by_lens.any()])
        normal = Normal.of(jacobian, residuals)
        if self.is_fixed:
            return normal
        information = sum_by(self.tracks, by_point.transpose(0, 2, 1) @ by_point, len(self.points))
        roots = np.linalg.cholesky(information + 1e-6 * _DAMPING)  # any more would pin the poses to the map
        self.certainties[:] = roots[:, 2, 2]
        whitened = by_point @ np.linalg.inv(roots).transpose(0, 2, 1)[self.tracks]
        by_points = block_rows(len(self.points), (self.tracks, whitened)).T
        absorbed = Normal.of(by_points @ jacobian, by_points @ residuals.ravel())
        return Normal(normal.hessian - absorbed.hessian, normal.gradient - absorbed.gradient)

    def _linearize(self, width: float) -> tuple[np.ndarray, ...]:
        """The points in their cameras; weighted (O, R) residuals, their Jacobians by those and by `points`; weights."""
        points, measured = self.points[self.tracks], self.seen.depths
        local = np.einsum("nij,nj->ni", self.linear, points) + self.constant
        is_ahead, local[:, 2] = local[:, 2] > 0.05, np.maximum(local[:, 2], 0.05)
        reciprocal, residuals = 1 / local[:, 2], np.zeros((len(local), 2 + measured.any()))
        residuals[:, :2] = misses = self.optics.misses(self.seen, local, self.lenses)
        by_local = np.zeros((*residuals.shape, 3))
        for axis in (0, 1):
            nudged = self.optics.misses(self.seen, local + _NUDGE * np.eye(3)[axis], self.lenses)
            by_local[:, :2, axis] = (nudged - misses) / _NUDGE
        by_local[..., 2] = -np.einsum("nri,ni->nr", by_local[..., :2], local[:, :2]) * reciprocal[:, None]
        is_ahead &= np.isfinite(by_local[:, 0, 2])
        residuals[~is_ahead], by_local[~is_ahead] = 0, 0
        by_nearness = np.zeros_like(residuals)
        if measured.any():  # as in `Sightings`, a depth is good to 1 cm, and 1 cm more for each square metre
            trust = measured**2 / (0.01 + 0.01 * measured**2)
            residuals[:, 2] = trust * (points[:, 2] * reciprocal - 1 / np.maximum(measured, 1e-3))
            by_local[:, 2, 2], by_nearness[:, 2] = -trust * points[:, 2] * reciprocal**2, trust * reciprocal
        self.errors[:] = np.where(is_ahead, np.linalg.norm(residuals, axis=1), _UNSEEN)
        weights = cauchy(residuals, width) ** 2 * is_ahead / self.deviation  # Geman and McClure's loss
        by_local *= weights[:, None, None]
        by_point = by_local @ self.linear
        by_point[..., 2] += by_nearness * weights[:, None]
        return local, residuals * weights[:, None], by_local, by_point, weights
