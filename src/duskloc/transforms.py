"""Poses over time, and a tree of them as in tf2. Bags and nodes both use it."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from threading import Lock

import numpy as np

from duskloc.errors import DusklocError
from duskloc.geometry import Pose, interpolate, invert

SECOND = 10**9
SAME_MOMENT = 10**6  # nanoseconds: files round their stamps


@dataclass
class Trajectory:
    stamps: list[int] = field(default_factory=list)  # ascending
    poses: list[Pose] = field(default_factory=list)

    def add(self, stamp: int, pose: Pose) -> None:
        """In any order. As in tf2, the first pose given for a stamp stands."""
        index = bisect_left(self.stamps, stamp)
        if self.stamps[index : index + 1] != [stamp]:
            self.stamps.insert(index, stamp)
            self.poses.insert(index, pose)

    def at(self, stamp: int, max_gap: float = inf) -> Pose | None:
        """None outside the trajectory, and between poses more than `max_gap` seconds apart."""
        after = bisect_left(self.stamps, stamp)
        if 0 < after < len(self.stamps) and self.stamps[after] != stamp:
            start, end = self.stamps[after - 1], self.stamps[after]
            if end - start <= max_gap * SECOND:
                return interpolate(self.poses[after - 1], self.poses[after], (stamp - start) / (end - start))
        for index in (after, after - 1):
            if 0 <= index < len(self.stamps) and abs(self.stamps[index] - stamp) <= SAME_MOMENT:
                return self.poses[index]
        return None


@dataclass
class _Edge:
    parent: str
    static: bool
    trajectory: Trajectory = field(default_factory=Trajectory)


class TransformTree:
    """Safe to share between threads. A leading slash in a frame's name is ignored, as in tf2."""

    def __init__(self, history: int | None = 10_000) -> None:
        """Each edge keeps its newest `history` poses; None keeps all."""
        self._history = history
        self._edges: dict[str, _Edge] = {}  # by child
        self._lock = Lock()

    def add(self, parent: str, child: str, stamp: int, parent_from_child: Pose, static: bool = False) -> None:
        parent, child = parent.lstrip("/"), child.lstrip("/")
        with self._lock:
            edge = self._edges.get(child)
            if static or edge is None or (edge.parent, edge.static) != (parent, static):
                edge = self._edges[child] = _Edge(parent, static)
            edge.trajectory.add(stamp, parent_from_child)
            if self._history is not None:
                del edge.trajectory.stamps[: -self._history], edge.trajectory.poses[: -self._history]

    def clear(self) -> None:
        """Forgets what moves, as when time jumps back. Static edges stay, because they are sent only once."""
        with self._lock:
            self._edges = {child: edge for child, edge in self._edges.items() if edge.static}

    def ancestors(self, frame: str) -> list[str]:
        """The frame itself, its parent, and so on to its root."""
        with self._lock:
            return list(self._climb(frame))

    def lookup(self, target: str, source: str, stamp: int, max_gap: float = inf) -> Pose:
        """`target_from_source`, interpolated to `stamp` and never extrapolated."""
        with self._lock:
            top_from_target, top_from_source = (
                self._compose(side, stamp, max_gap) for side in self._path(target, source)
            )
        return invert(top_from_target) @ top_from_source

    def _climb(self, frame: str) -> Iterator[str]:
        frame, seen = frame.lstrip("/"), set()
        while frame not in seen:  # a faulty publisher can close a loop
            yield frame
            seen.add(frame)
            frame = self._edges[frame].parent if frame in self._edges else frame

    def _path(self, target: str, source: str) -> tuple[list[str], list[str]]:
        """The frames from each end up to, and without, their nearest common ancestor."""
        from_target, from_source = list(self._climb(target)), list(self._climb(source))
        top = next((frame for frame in from_source if frame in from_target), None)
        if top is None:
            raise DusklocError(
                f"no transform from {target} to {source}: the edge {from_target[0]} → {from_source[-1]} is missing"
            )
        return from_target[: from_target.index(top)], from_source[: from_source.index(top)]

    def _compose(self, children: list[str], stamp: int, max_gap: float) -> Pose:
        pose = np.eye(4)
        for child in children:
            edge = self._edges[child]
            step = edge.trajectory.poses[0] if edge.static else edge.trajectory.at(stamp, max_gap)
            if step is None:
                first, last = edge.trajectory.stamps[0] / SECOND, edge.trajectory.stamps[-1] / SECOND
                raise DusklocError(
                    f"the edge {edge.parent} → {child} has no transform near {stamp / SECOND:.3f} s; "
                    f"it has some from {first:.3f} to {last:.3f} s"
                )
            pose = step @ pose
        return pose
