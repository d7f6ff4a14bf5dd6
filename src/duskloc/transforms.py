"""Poses over time, and a tree of them as in tf2. Bags and nodes both use it."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from threading import Lock
from typing import Any

import numpy as np

from duskloc.errors import DusklocError
from duskloc.geometry import Pose, interpolate, invert, pose_from_tum

SECOND = 10**9
SAME_MOMENT = 10**6  # nanoseconds: files round their stamps


class PackedPoses(Sequence[Pose]):
    """(N, 7) `x y z qx qy qz qw`, read as poses. A list of matrices takes four times the room."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Any) -> Any:
        return pose_from_tum(self._values[index])


@dataclass(frozen=True)
class Trajectory:
    stamps: Sequence[int]  # ascending
    poses: Sequence[Pose]

    @classmethod
    def packed(cls, stamps: np.ndarray, values: np.ndarray) -> "Trajectory":
        """From (N,) stamps in any order and their (N, 7) TUM values. As in tf2, a stamp's first pose stands."""
        if (np.diff(stamps) <= 0).any():
            stamps, first = np.unique(stamps, return_index=True)
            values = values[first]
        return cls(array("q", stamps.tobytes()), PackedPoses(values))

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
    stamps: list[int] = field(default_factory=list)
    poses: list[Pose] = field(default_factory=list)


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
            index = bisect_left(edge.stamps, stamp)
            if edge.stamps[index : index + 1] != [stamp]:
                edge.stamps.insert(index, stamp)
                edge.poses.insert(index, parent_from_child)
            if self._history is not None:
                del edge.stamps[: -self._history], edge.poses[: -self._history]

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
            step = edge.poses[0] if edge.static else Trajectory(edge.stamps, edge.poses).at(stamp, max_gap)
            if step is None:
                first, last = edge.stamps[0] / SECOND, edge.stamps[-1] / SECOND
                raise DusklocError(
                    f"the edge {edge.parent} → {child} has no transform near {stamp / SECOND:.3f} s; "
                    f"it has some from {first:.3f} to {last:.3f} s"
                )
            pose = step @ pose
        return pose
