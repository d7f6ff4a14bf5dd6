"""Decides which loops are true, on a pose graph.

A place may look just like another, so a match proves nothing by itself. A loop is believed only if the drift that it
undoes is likely. The surest loops are closed first, and each leaves less drift to be likely for the next.
"""

import numpy as np

from duskloc.geometry import Pose, invert
from duskloc.mapping.solve.linear import Normal, Posterior, advanced, block_rows, cauchy, differences, sizes
from duskloc.mapping.solve.loops import Loop
from duskloc.mapping.solve.readings import OUTLIER, step_errors
from duskloc.mapping.solve.unknowns import HELD

_GATE = 4.0  # standard deviations
_SURE = 0.1  # metres of likely drift within which no look-alike fits
_LEVELS = (_SURE, 0.2, 0.4, 0.8, 1.6, 3.2)
_ROUNDS = 24
_NEIGHBOURS = 4  # keyframes on either side whose loops speak for or against one
_WITNESSES = 2
_RIVAL = 0.6  # of a loop's support


def drift(errors: np.ndarray, poses: Pose, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(S, 2) metres and radians by which each end may be off from its start, from a `Posterior`'s errors."""
    levers, squares = poses[ends, :3, 3] - poses[starts, :3, 3], np.zeros((len(starts), 2))
    for error in errors:
        apart = error[ends] - error[starts]
        apart[:, :3] -= np.cross(error[starts, 3:], levers)
        squares += sizes(apart) ** 2
    return np.sqrt(squares / len(errors))


def close_loops(poses: Pose, deviations: np.ndarray, loops: list[Loop], sure: int = -1) -> tuple[Pose, list[Loop]]:
    """The poses with the true loops closed, and those loops.

    `deviations` (K - 1, 2) are of the steps from each pose to the next. The loop numbered `sure` needs no proof.
    """
    if not loops:
        return poses, []
    graph = _Graph(poses, deviations, loops)
    closed, level = np.arange(len(loops)) == sure, 0
    likely = graph.judge(closed)
    for _ in range(_ROUNDS):
        while level < len(_LEVELS) and not (fresh := ~closed & (likely < _LEVELS[level])).any():
            level += 1
        if level == len(_LEVELS):
            break
        closed |= fresh
        level += fresh.sum() < 0.05 * closed.sum()  # little more is to be had at this level
        level = min(level, len(_LEVELS) - 1)
        graph.optimize(closed)
        likely = graph.judge(closed)
    closed &= (graph.misfits() < _GATE * graph.deviations).all(1)
    return graph.poses, [loop for loop, is_true in zip(loops, closed, strict=True) if is_true]


class _Graph:
    def __init__(self, poses: Pose, step_deviations: np.ndarray, loops: list[Loop]) -> None:
        self.poses, self._step_deviations = poses, step_deviations
        self._steps = invert(poses[:-1]) @ poses[1:]
        self.starts, self.ends, self.measured, self.deviations, self.support = (
            np.array([getattr(loop, name) for loop in loops])
            for name in ("start", "end", "start_from_end", "deviations", "support")
        )
        order = np.argsort(self.ends, kind="stable")
        low, high = (np.searchsorted(self.ends[order], self.ends + shift) for shift in (-_NEIGHBOURS, _NEIGHBOURS + 1))
        self._ones = np.repeat(np.arange(len(loops)), high - low)  # with `_others`, the pairs of neighbouring loops
        self._others = order[np.concatenate([*map(np.arange, low, high)])]

    def misfits(self) -> np.ndarray:
        return sizes(step_errors(self.poses, self.starts, self.ends, self.measured)[0])

    def optimize(self, closed: np.ndarray) -> None:
        for width in (np.inf, 4 * OUTLIER, OUTLIER):
            step = self._posterior(closed, width).step
            self.poses = advanced(self.poses, step)
            if np.abs(step).max() < 0.01:
                break

    def judge(self, closed: np.ndarray) -> np.ndarray:
        """For each loop, the metres of drift that are likely across it; infinite if it is not to be believed."""
        poses, ones, others, errors = self.poses, self._ones, self._others, self._posterior(closed, OUTLIER).errors()
        likely = drift(errors, poses, self.starts, self.ends)
        reach = _GATE * np.hypot(likely, self.deviations)
        # Where the other loop of each pair puts the end of the one, against where the one puts it
        claims = poses[self.starts] @ self.measured
        moves = claims @ invert(poses[self.ends])
        apart = sizes(differences(moves[others] @ poses[self.ends[ones]], claims[ones]))
        noise = np.hypot(self.deviations[ones], self.deviations[others])
        agrees = (apart < 2 * noise).all(1) & (self.ends[ones] != self.ends[others])
        is_elsewhere = (
            apart > _GATE * np.hypot(noise, drift(errors, poses, self.starts[ones], self.starts[others]))
        ).any(1)
        rivals = is_elsewhere & (self.support[others] > _RIVAL * self.support[ones]) & (apart < 2 * reach[ones]).all(1)
        is_backed = (np.bincount(ones, agrees) >= _WITNESSES) & (np.bincount(ones, rivals) == 0)
        is_believed = (self.misfits() < reach).all(1) & (is_backed | (likely[:, 0] < _SURE))
        return np.where(is_believed, likely[:, 0], np.inf)

    def _posterior(self, closed: np.ndarray, width: float) -> Posterior:
        count = len(self.poses)
        starts, ends = (
            np.append(np.arange(count - 1), self.starts[closed]),
            np.append(np.arange(1, count), self.ends[closed]),
        )
        residuals, by_start = step_errors(
            self.poses, starts, ends, np.concatenate([self._steps, self.measured[closed]])
        )
        weights = 1 / np.repeat(np.vstack([self._step_deviations, self.deviations[closed]]), 3, 1)
        weights[count - 1 :] *= cauchy((weights * residuals)[count - 1 :], width)[:, None]
        jacobian = block_rows(count, (starts, weights[..., None] * by_start), (ends, weights[..., None] * np.eye(6)))
        freedom = np.full((count, 6), 1e3)
        freedom[0] = HELD
        return Posterior(Normal.of(jacobian, weights * residuals) + Normal.prior(0 * freedom, freedom), count)
