"""Poses over time, and a tree of them as in tf2. Bags and nodes follow the same rules, which are here."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import hypot, inf, isfinite
from threading import Lock
from typing import Any

import numpy as np

from duskloc.errors import DusklocError
from duskloc.geometry import Pose, interpolate, invert, pose_from_tum, tum_from_pose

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


def tum_values(message: Any) -> tuple[float, ...]:
    """`x y z qx qy qz qw` of a `geometry_msgs` Transform or Pose, live or from a bag."""
    is_transform = hasattr(message, "translation")
    p, q = (message.translation, message.rotation) if is_transform else (message.position, message.orientation)
    values = p.x, p.y, p.z, q.x, q.y, q.z, q.w
    if not isfinite(sum(values)):
        raise DusklocError("it holds NaN or infinity")
    if abs((length := hypot(*values[3:])) - 1) > 0.1:
        raise DusklocError(f"its quaternion has length {length:.2g}, not 1")
    return values


class _Edge:
    """Kept as plain numbers, since an hour of TF holds millions of poses and few are looked up."""

    def __init__(self, parent: str, static: bool, fixed: Pose | None) -> None:
        self.parent, self.static = parent, static
        self.fixed = fixed  # good at any stamp, for as long as the edge has never moved
        self.stamps, self.values = array("q"), array("d")

    def add(self, stamp: int, values: Sequence[float], history: int | None) -> None:
        """In any order. As in tf2, the first pose given for a stamp stands."""
        index, row = bisect_left(self.stamps, stamp), array("d", values)
        if stamp in self.stamps[index : index + 1]:
            return
        if self.values and self.values[:7] != row:
            self.fixed = None
        self.stamps.insert(index, stamp)
        self.values[7 * index : 7 * index] = row
        if history is not None:
            del self.stamps[:-history], self.values[: -7 * history]

    def at(self, stamp: int, max_gap: float) -> Pose | None:
        if self.fixed is not None:
            return self.fixed
        first = max(bisect_left(self.stamps, stamp) - 1, 0)
        around = np.reshape(self.values[7 * first : 7 * first + 14], (-1, 7))
        return Trajectory(self.stamps[first : first + 2], list(pose_from_tum(around))).at(stamp, max_gap)


class TransformTree:
    """Safe to share between threads. A leading slash in a frame's name is ignored, as in tf2.

    An edge that has never moved holds like a static one: ROS 1 repeats fixed transforms on /tf, often slowly.
    """

    def __init__(self, history: int | None = 10_000, last_resort: str = "") -> None:
        """Each edge keeps its newest `history` poses; None keeps all. Any other parent comes before `last_resort`."""
        self._history, self._last_resort = history, last_resort.lstrip("/")
        self._edges: dict[str, dict[str, _Edge]] = {}  # by child, then by parent
        self._lock = Lock()

    def add(self, parent: str, child: str, stamp: int, parent_from_child: Pose, static: bool = False) -> None:
        self.add_values(parent, child, stamp, tum_from_pose(parent_from_child).tolist(), static)

    def add_values(self, parent: str, child: str, stamp: int, values: Sequence[float], static: bool = False) -> None:
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if not self.accepts(parent, child):
            return
        with self._lock:
            edges = self._edges.setdefault(child, {})
            if static or parent not in edges or edges[parent].static:
                edges.pop(parent, None)  # so that the newest comes last
                fixed = pose_from_tum(values) if static or self._may_hold(parent) else None
                edges[parent] = _Edge(parent, static, fixed)
            edges[parent].add(stamp, values, self._history)

    def accepts(self, parent: str, child: str) -> bool:
        return True

    def forget(self, child: str) -> None:
        with self._lock:
            self._edges.pop(child, None)

    def clear(self) -> None:
        """Forgets what moves, as when time jumps back. Static edges stay, because they are sent only once."""
        with self._lock:
            for child, edges in self._edges.items():
                self._edges[child] = {parent: edge for parent, edge in edges.items() if edge.static}

    def parents(self, frame: str) -> list[str]:
        """All that the frame has been hung from. The first is used."""
        with self._lock:
            return [edge.parent for edge in self._ranked(frame)]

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

    def _may_hold(self, parent: str) -> bool:
        return True

    def _ranked(self, child: str) -> list[_Edge]:
        """Of two parents, one that is still being sent comes first, then the busier, then the newer."""
        edges = list(reversed(self._edges.get(child, {}).values()))
        if len(edges) > 1:
            recent = max(edge.stamps[-1] for edge in edges) - SECOND
            edges.sort(
                key=lambda e: (e.parent == self._last_resort, not e.static and e.stamps[-1] < recent, -len(e.stamps))
            )
        return edges

    def _climb(self, frame: str) -> Iterator[str]:
        frame, seen = frame.lstrip("/"), set()
        while frame not in seen:  # a faulty publisher can close a loop
            yield frame
            seen.add(frame)
            frame = next((edge.parent for edge in self._ranked(frame)), frame)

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
            edge = self._ranked(child)[0]
            if (step := edge.at(stamp, max_gap)) is None:
                first, last = edge.stamps[0] / SECOND, edge.stamps[-1] / SECOND
                raise DusklocError(
                    f"the edge {edge.parent} → {child} has no transform near {stamp / SECOND:.3f} s; "
                    f"it has some from {first:.3f} to {last:.3f} s"
                )
            pose = step @ pose
        return pose


class RobotTree(TransformTree):
    """What a localizer may know: how the robot is built and how it has moved, but not where it is in the map."""

    def __init__(self, map_frame: str, odom_frame: str, history: int | None = 10_000) -> None:
        super().__init__(history)
        self._map, self._odom = map_frame.lstrip("/"), odom_frame.lstrip("/")

    def accepts(self, parent: str, child: str) -> bool:
        """Our own answer, or another localizer's, must never come back as input."""
        return child not in (self._map, self._odom) and (parent != self._map or parent == self._odom)

    def _may_hold(self, parent: str) -> bool:
        """Odometry that has stopped coming does not say that the robot stands still."""
        return parent != self._odom
