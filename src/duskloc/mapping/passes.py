"""Cuts a map's keyframes into passes: stretches of a drive that never come back to a view."""

import numpy as np
from scipy.spatial import cKDTree

from duskloc.geometry import stance_of
from duskloc.maps import Map

_SAME_VIEW = 0.8  # in stance: about 70 cm, or 23°
_AWAY = 5.0  # travelled in stance, after which the same view is a return


class Passes:
    def __init__(self, map_: Map) -> None:
        stances = stance_of(map_.map_from_cameras)
        cameras = np.unique([rig.name for rig in map_.survey.rigs], return_inverse=True)[1]
        streams = map_.run_numbers() * (cameras.max() + 1) + cameras  # one camera in one run
        order = np.argsort(streams, kind="stable")
        starts = np.diff(streams[order], prepend=-1) > 0
        steps = np.linalg.norm(np.diff(stances[order], axis=0, prepend=stances[:1]), axis=1)
        self._travelled = np.empty(len(order))
        self._travelled[order] = np.cumsum(np.where(starts, 2 * _AWAY, steps))
        self._tree = cKDTree(stances)
        self.numbers = np.full(len(order), -1)  # (K,) the pass of each keyframe
        current = -1
        for keyframe, is_start in zip(order, starts, strict=True):
            current += is_start or current in self.numbers[self.returns(keyframe)]
            self.numbers[keyframe] = current

    def returns(self, keyframe: int) -> np.ndarray:
        """The keyframes that have its view at another time."""
        near = np.array(self._tree.query_ball_point(self._tree.data[keyframe], _SAME_VIEW))
        return near[np.abs(self._travelled[near] - self._travelled[keyframe]) > _AWAY]

    def folds(self, keyframes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Groups of those `keyframes` that another pass has seen too, each with a mask of the passes to leave out.

        Passes that do not vouch for each other are left out together.
        """
        vouching = {k: set(self.numbers[self.returns(k)].tolist()) for k in keyframes}
        tested = np.array([k for k in keyframes if vouching[k]], int)
        groups: list[tuple[set[int], set[int]]] = []
        for number in np.unique(self.numbers[tested]).tolist():
            needs = set().union(*(vouching[k] for k in tested[self.numbers[tested] == number]))
            free = (group for group in groups if number not in group[1] and not needs & group[0])
            if (group := next(free, None)) is None:
                groups.append(group := (set(), set()))
            group[0].add(number)
            group[1].update(needs)
        hidden = [np.isin(self.numbers, list(left_out)) for left_out, _ in groups]
        return [(tested[mask[tested]], mask) for mask in hidden]
