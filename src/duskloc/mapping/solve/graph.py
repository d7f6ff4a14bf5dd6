"""Decides which loops are true, on a pose graph.

A place may look just like another, so a match proves nothing by itself. A loop is believed only if the drift that it
undoes is likely. The surest loops are closed first, and each leaves less drift to be likely for the next.
"""

import numpy as np

from duskloc.geometry import Pose, invert, separation
from duskloc.mapping.solve.linear import Normal, Posterior, advanced, block_rows, cauchy, differences, sizes
from duskloc.mapping.solve.loops import Loop
from duskloc.mapping.solve.readings import OUTLIER, step_errors
from duskloc.mapping.solve.unknowns import HELD, LOOSE

_GATE = 4.0  # standard deviations
_SURE = 0.1  # metres of likely drift within which no look-alike fits
_LEVELS = (_SURE, 0.2, 0.4, 0.8, 1.6, 3.2)
_ROUNDS = 24
_NEIGHBOURS = 4  # keyframes on either side whose loops speak for or against one
_WITNESSES = 2
_RIVAL = 0.6  # of a loop's support
_GENTLY = np.repeat([0.5, 0.2], 3)  # metres and radians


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
    graph, closed = _Graph(poses, deviations, loops), np.arange(len(loops)) == sure
    judge, level = _Judge(graph, loops), 0
    for _ in range(_ROUNDS):
        likely = np.where(closed, np.inf, judge(closed))
        if likely.min() >= _LEVELS[-1]:
            break
        level = max(level, int(np.searchsorted(_LEVELS, likely.min(), "right")))
        fresh = likely < _LEVELS[level]
        closed |= fresh
        level = min(level + (fresh.sum() < 0.05 * closed.sum()), len(_LEVELS) - 1)  # little more is to be had here
        graph.optimize(closed)
    closed &= (graph.misfits() < _GATE * graph.deviations).all(1)
    return graph.poses, [loops[number] for number in np.flatnonzero(closed)]


def bent_towards(targets: Pose, poses: Pose, deviations: np.ndarray, loops: list[Loop]) -> Pose:
    """The poses, drawn gently towards their targets: enough to undo a long drift, too little to open a loop."""
    graph = _Graph(poses, deviations, loops, targets)
    for _ in range(2):
        graph.optimize(np.ones(len(loops), bool))
    return graph.poses


class _Graph:
    def __init__(self, poses: Pose, deviations: np.ndarray, loops: list[Loop], targets: Pose | None = None) -> None:
        self.poses, self._targets = poses, targets
        self._steps, self._step_deviations = invert(poses[:-1]) @ poses[1:], deviations
        self.starts, self.ends = np.array([(loop.start, loop.end) for loop in loops], int).reshape(-1, 2).T
        self.measured = np.array([loop.start_from_end for loop in loops]).reshape(-1, 4, 4)
        self.deviations = np.array([loop.deviations for loop in loops]).reshape(-1, 2)

    def misfits(self) -> np.ndarray:
        return sizes(step_errors(self.poses, self.starts, self.ends, self.measured)[0])

    def optimize(self, closed: np.ndarray) -> None:
        for width in (np.inf, 4 * OUTLIER, OUTLIER):
            step = self.posterior(closed, width).step
            self.poses = advanced(self.poses, step)
            if np.abs(step).max() < 0.01:
                break

    def posterior(self, closed: np.ndarray, width: float) -> Posterior:
        """With a Cauchy loss of `width` standard deviations on the `closed` loops."""
        count = len(self.poses)
        starts, ends = np.r_[: count - 1, self.starts[closed]], np.r_[1:count, self.ends[closed]]
        residuals, by_start = step_errors(
            self.poses, starts, ends, np.concatenate([self._steps, self.measured[closed]])
        )
        weights = 1 / np.repeat(np.vstack([self._step_deviations, self.deviations[closed]]), 3, 1)
        weights[count - 1 :] *= cauchy((weights * residuals)[count - 1 :], width)[:, None]
        jacobian = block_rows(count, (starts, weights[..., None] * by_start), (ends, weights[..., None] * np.eye(6)))
        if self._targets is None:
            prior = Normal.prior(np.zeros((count, 6)), np.vstack([np.full(6, HELD), np.full((count - 1, 6), LOOSE)]))
        else:
            prior = Normal.prior(differences(self.poses, self._targets), np.tile(_GENTLY, (count, 1)))
        return Posterior(Normal.of(jacobian, weights * residuals) + prior, count)


class _Judge:
    def __init__(self, graph: _Graph, loops: list[Loop]) -> None:
        support, self._is_convincing = np.array([(loop.support, loop.is_convincing) for loop in loops]).T
        self._graph, order = graph, np.argsort(graph.ends, kind="stable")
        low, high = (graph.ends[order].searchsorted(graph.ends + shift) for shift in (-_NEIGHBOURS, _NEIGHBOURS + 1))
        self._ones = np.repeat(np.arange(len(order)), high - low)  # with `_others`, the pairs of neighbouring loops
        self._others = order[np.concatenate([*map(np.arange, low, high)])]
        self._is_strong = support[self._others] > _RIVAL * support[self._ones]

    def __call__(self, closed: np.ndarray) -> np.ndarray:
        """For each loop, the metres of drift that are likely across it; infinite if it is not to be believed."""
        graph, ones, others = self._graph, self._ones, self._others
        poses, starts, ends, errors = graph.poses, graph.starts, graph.ends, graph.posterior(closed, OUTLIER).errors()
        likely = drift(errors, poses, starts, ends)
        reach = _GATE * np.hypot(likely, graph.deviations)
        is_open = ~closed & (graph.misfits() < reach).all(1)
        pairs = np.flatnonzero(is_open[ones] & (likely[ones, 0] >= _SURE))
        ones, others = ones[pairs], others[pairs]
        # Where the other loop of each pair puts the end of the one, against where the one puts it
        claims = poses[starts] @ graph.measured
        apart = np.transpose(separation((claims @ invert(poses[ends]))[others] @ poses[ends[ones]], claims[ones]))
        noise = np.hypot(graph.deviations[ones], graph.deviations[others])
        agrees = (apart < 2 * noise).all(1) & (ends[ones] != ends[others])
        is_elsewhere = (apart > _GATE * np.hypot(noise, drift(errors, poses, starts[ones], starts[others]))).any(1)
        rivals = is_elsewhere & self._is_strong[pairs] & (apart < 2 * reach[ones]).all(1)
        witnesses, doubters = (np.bincount(ones, votes, len(ends)) for votes in (agrees, rivals))
        is_backed = ((witnesses >= _WITNESSES) | (self._is_convincing > 0)) & (doubters == 0)
        return np.where(is_open & (is_backed | (likely[:, 0] < _SURE)), likely[:, 0], np.inf)
