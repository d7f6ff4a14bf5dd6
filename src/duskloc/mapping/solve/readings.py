"""Given poses and odometry as measurements: what they should have read, and how far to believe them."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.sparse import bsr_matrix

from duskloc.geometry import Pose, invert
from duskloc.mapping.solve.linear import Normal, advanced, block_rows, both, carried, cauchy, differences, sizes
from duskloc.mapping.solve.unknowns import Setting, Unknowns

OUTLIER = 4.0  # standard deviations, over a pose's six numbers together
_STRAY = 0.03  # a long step of odometry is not known better than this share of its length
_LASTING = 8  # keyframes
_MEDIAN_LENGTH = 1.54  # of three standard normal numbers


class Readings:
    """The poses of one source at the keyframes' stamps."""

    def __init__(self, poses: Pose, times: np.ndarray, mounting: Setting, delay: Setting, bodies: Pose) -> None:
        """`bodies` is `camera_from_body` for each keyframe: the frame whose motion the source really measures."""
        self.known = np.isfinite(poses).all((1, 2))
        self.poses = np.where(self.known[:, None, None], poses @ bodies, np.eye(4))
        self.starts, self.ends = np.flatnonzero(self.known)[:-1], np.flatnonzero(self.known)[1:]
        self._times, self._mounting, self._delay, self._bodies = times, mounting, delay, bodies

    @property
    def steps(self) -> np.ndarray:
        """(S, 6) from each of `starts` to its end, along the source's own axes."""
        return differences(self.poses[self.ends], self.poses[self.starts])

    def expected(self, unknowns: Unknowns) -> tuple[Pose, bsr_matrix]:
        """What the source should read if it had the map's frame, and the Jacobian of that."""
        poses, owners, times = unknowns.poses, unknowns.owners, self._times
        then = times + unknowns.settings[self._delay, owners, 0]
        before, after = np.arange(len(poses)), np.arange(len(poses))
        for owner in range(owners.max() + 1):
            if len(own := np.flatnonzero(owners == owner)) > 1:
                index = np.searchsorted(times[own], then[own], "right").clip(1, len(own) - 1)
                before[own], after[own] = own[index - 1], own[index]
        moves, spans = differences(poses[after], poses[before]), np.maximum(times[after] - times[before], 1e-3)
        shares = ((then - times[before]) / spans).clip(-0.5, 1.5)[:, None]
        late = advanced(poses[before], shares * moves)
        cameras = late @ advanced(np.eye(4), unknowns.settings[self._mounting])[owners]
        expected = cameras @ self._bodies
        by_late, by_cameras = (carried(expected[:, :3, 3] - each[:, :3, 3]) for each in (late, cameras))
        by_delay = by_late @ ((moves / spans[:, None])[..., None] * np.eye(6)[0])
        return expected, block_rows(
            unknowns.width,
            (before, by_late * (1 - shares[..., None])),
            (after, by_late * shares[..., None]),
            (unknowns.columns(self._mounting, owners), by_cameras @ both(late[:, :3, :3])),
            (unknowns.columns(self._delay, owners), by_delay),
        )


class Given(Readings):
    """Poses in the map. Until their jumps are known, only their steps are believed."""

    _LEAST = np.array([0.001, 0.0002])

    def __init__(self, poses: Pose, times: np.ndarray) -> None:
        super().__init__(poses, times, Setting.MOUNTING, Setting.DELAY, np.eye(4))
        self.noise = np.array([0.02, 0.01])  # metres and radians along each axis
        self.slack = np.zeros((len(poses), 2))  # added to the noise where they are known to have drifted

    def of_steps(self, unknowns: Unknowns) -> Normal:
        expected, jacobian = self.expected(unknowns)
        measured = invert(self.poses[self.starts]) @ self.poses[self.ends]
        residuals, by_start = step_errors(expected, self.starts, self.ends, measured)
        weights, residuals = robust(
            np.eye(6) / np.repeat(1.4 * self.noise, 3) * np.ones((len(residuals), 1, 1)), residuals
        )
        by_expected = block_rows(len(expected), (self.starts, weights @ by_start), (self.ends, weights))
        return Normal.of(by_expected @ jacobian, residuals)

    def of_poses(self, unknowns: Unknowns) -> Normal:
        expected, jacobian = self.expected(unknowns)
        weights = np.eye(6) / np.repeat(np.hypot(self.noise, self.slack), 3, 1)[:, None]
        weights, residuals = robust(weights, self.errors(unknowns))
        count, offset = len(expected), unknowns.columns(Setting.OFFSET, np.zeros(len(expected), int))
        by_offset = block_rows(unknowns.width, (offset, weights @ carried(expected[:, :3, 3])))
        return Normal.of(block_rows(count, (np.arange(count), weights)) @ jacobian + by_offset, residuals)

    def errors(self, unknowns: Unknowns) -> np.ndarray:
        """(K, 6) that no setting explains."""
        given_from_map = advanced(np.eye(4), unknowns.settings[Setting.OFFSET, :1])
        return differences(given_from_map @ self.expected(unknowns)[0], self.poses)

    @property
    def firm(self) -> np.ndarray:
        """(K,) a mask of the poses that had not drifted, or else of those that had least."""
        return self.slack[:, 0] <= np.percentile(self.slack[:, 0], 15)

    def learn_noise(self, unknowns: Unknowns) -> None:
        """From how far the images have moved them."""
        self.noise = np.maximum(np.median(sizes(self.errors(unknowns)[self.firm]), 0), self._LEAST)

    def lasting_errors(self, unknowns: Unknowns) -> np.ndarray:
        """(K, 6) means over a few keyframes, which leave little of mere jitter."""
        return uniform_filter1d(self.errors(unknowns), _LASTING, axis=0)

    def persistence(self, unknowns: Unknowns) -> float:
        """About 1 if the errors are jitter, and more if they last, so that many poses tell no more than a few."""
        errors = (self.errors(unknowns) / np.repeat(self.noise, 3))[self.firm].clip(-3, 3)
        return float(np.sqrt(_LASTING * np.mean(uniform_filter1d(errors, _LASTING, axis=0) ** 2)) * _MEDIAN_LENGTH)


class Odometry(Readings):
    """Steps whose errors grow as the root of the way, and whose size along each axis is learned."""

    _FIRST, _LEAST = np.array([0.03, 0.02]), np.array([0.002, 0.0005])  # metres and radians after a metre

    def __init__(self, poses: Pose, times: np.ndarray, base_from_cameras: Pose, breaks: np.ndarray) -> None:
        """It says nothing of the steps that (K - 1,) `breaks` masks."""
        is_mounted = np.isfinite(base_from_cameras[np.isfinite(poses).all((1, 2))]).all()
        bodies = invert(np.nan_to_num(base_from_cameras)) if is_mounted else np.eye(4)
        super().__init__(poses, times, Setting.ODOMETRY_MOUNTING, Setting.ODOMETRY_DELAY, bodies)
        is_whole = np.diff(np.append(0, breaks.cumsum())[self.known]) == 0
        self.starts, self.ends = self.starts[is_whole], self.ends[is_whole]
        self._covariance = np.diag(np.repeat(self._FIRST, 3) ** 2)
        self._lengths = sizes(self.steps)
        self._ways = np.sqrt(self._lengths @ (1, 0.5) + 0.02)

    def of_steps(self, unknowns: Unknowns) -> Normal:
        residuals, jacobian = self._errors(unknowns)
        # A long step spans what no keyframe shows.
        stray = np.eye(6) * np.repeat(_STRAY * np.maximum(self._lengths[:, :1] - 0.5, 0) * (1, 0.3), 3, 1)[:, None] ** 2
        weights = np.linalg.inv(np.linalg.cholesky(self._covariance * self._ways[:, None, None] ** 2 + stray))
        weights, residuals = robust(weights, residuals)
        return Normal.of(block_rows(len(weights), (np.arange(len(weights)), weights)) @ jacobian, residuals)

    def learn_noise(self, unknowns: Unknowns, seen: np.ndarray) -> None:
        """From the steps that the images measure too, those between keyframes that are `seen`."""
        errors = (self._errors(unknowns)[0] / self._ways[:, None])[seen[self.starts] & seen[self.ends]]
        errors = errors[(sizes(errors) < 4 * self._FIRST).all(1)]
        if len(errors) >= 20:  # errors that last over many steps weigh more than they look, hence the factor
            self._covariance = 2 * errors.T @ errors / len(errors) + np.diag(np.repeat(self._LEAST, 3) ** 2)

    def _errors(self, unknowns: Unknowns) -> tuple[np.ndarray, bsr_matrix]:
        """(S, 6) along odometry's own axes, where the floor is level."""
        (expected, jacobian), steps, starts = self.expected(unknowns), self.steps, self.poses[self.starts]
        by_wheels = np.zeros((len(steps), 6, 6))
        by_wheels[:, :3, 0], by_wheels[:, 3:, 1] = steps[:, :3], steps[:, 3:]
        by_wheels[:, 3:, 2:5] = self._lengths[:, :1, None] * np.eye(3)
        wheels = unknowns.settings[Setting.WHEELS, 0]
        measured = invert(starts) @ advanced(starts, steps - by_wheels @ wheels)
        residuals, by_start = step_errors(expected, self.starts, self.ends, measured)
        turn = both(starts[:, :3, :3] @ expected[self.starts, :3, :3].transpose(0, 2, 1))
        turn[:, :3] /= 1 - wheels[0]  # in odometry's own metres, or a smaller map would seem to fit better
        residuals = np.einsum("nij,nj->ni", turn, residuals)
        by_wheels[:, :3, 0] = (steps + residuals)[:, :3] / (1 - wheels[0])
        by_expected = block_rows(len(expected), (self.starts, turn @ by_start), (self.ends, turn))
        by_settings = block_rows(unknowns.width, (unknowns.columns(Setting.WHEELS, 0 * self.starts), by_wheels))
        return residuals, by_expected @ jacobian + by_settings


def step_errors(poses: Pose, starts: np.ndarray, ends: np.ndarray, start_from_ends: Pose) -> tuple[np.ndarray, ...]:
    """(S, 6) from where each step should end to where it does, and the Jacobian by its start. By its end, it is I."""
    reached = poses[starts] @ start_from_ends
    return differences(poses[ends], reached), -carried(poses[ends, :3, 3] - poses[starts, :3, 3])


def robust(weights: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 6, 6) weights under a Cauchy loss, and the (N, 6) residuals times those."""
    weighted = np.einsum("nij,nj->ni", weights, residuals)
    factors = cauchy(weighted, OUTLIER)
    return weights * factors[:, None, None], weighted * factors[:, None]
