"""Where a robot can go in a building."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from duskloc.geometry import Pose, make_pose
from duskloc.sim.building import CORRIDOR, ROOM_DEPTH, WALL, Building

SPACING = 0.02  # metres between the points of a loop
TURN_COST = 0.6  # a robot slows down in bends: a radian takes as long as this many metres
TOUR_OF_A_ROOM = np.array([[-1.5, 1.0], [-1.5, -1.1], [1.5, -1.1], [1.5, 1.0]])  # around its centre


def loop(building: Building, visit_rooms: bool = True) -> np.ndarray:
    """(N, 2) points, 2 cm apart, of a smooth closed path that runs anticlockwise and is clear of all furniture."""
    corners = list(TOUR_OF_A_ROOM)
    if len(building.spaces) > 1:
        corners = []
        for space in building.spaces[: len(building.spaces) // 2]:
            if space.kind == "corner":
                corners.append(space.box.centre)
            elif space.kind == "room" and visit_rooms:
                door = np.array([[0, ROOM_DEPTH / 2 + WALL + CORRIDOR / 2], [0, ROOM_DEPTH / 2 - 0.9]])
                corners += list(space.box.centre + np.concatenate([door, TOUR_OF_A_ROOM, door[::-1]]))
        corners += [-corner for corner in corners]
    return _evenly(gaussian_filter1d(_evenly(np.array(corners)), 0.4 / SPACING, axis=0, mode="wrap"))


def grid(building: Building, step: tuple[float, float] = (1.3, 1.5), clearance: float = 0.3) -> np.ndarray:
    """(N, 2) free points of a grid through the origin."""
    reach = np.abs([space.box[:4] for space in building.spaces]).max(0)[2:] // step
    columns, rows = (size * np.arange(-count, count + 1) for size, count in zip(step, reach, strict=True))
    points = np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2)
    return points[building.is_free(points, clearance)]


def follow(path: np.ndarray, step: float, weave: float, phase: float, count: int | None = None) -> Pose:
    """(N, 4, 4) poses along a loop, `step` metres apart on the straight, straying up to `weave` metres to each side.

    It makes one lap, or goes on for `count` poses.
    """
    waves = max(2, round(len(path) * SPACING / 5))
    heading = headings(path)
    aside = weave * np.sin(np.linspace(0, 2 * np.pi * waves, len(path), endpoint=False) + phase)
    path = path + aside[:, None] * np.c_[-np.sin(heading), np.cos(heading)]
    states = np.c_[path, headings(path)]
    states = np.concatenate([states, states[:1]])
    states[:, 2] = np.unwrap(states[:, 2])
    effort = np.r_[0, np.linalg.norm(np.diff(states, axis=0) * (1, 1, TURN_COST), axis=1).cumsum()]
    stops = step * np.arange(int(effort[-1] / step) if count is None else count) % effort[-1]
    x, y, yaw = (np.interp(stops, effort, column) for column in states.T)
    return make_pose(Rotation.from_rotvec(np.outer(yaw, [0, 0, 1])).as_matrix(), np.c_[x, y, 0 * x])


def headings(path: np.ndarray) -> np.ndarray:
    ahead = np.roll(path, -1, axis=0) - np.roll(path, 1, axis=0)
    return np.arctan2(ahead[:, 1], ahead[:, 0])


def _evenly(corners: np.ndarray) -> np.ndarray:
    closed = np.concatenate([corners, corners[:1]])
    along = np.r_[0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()]
    stops = np.linspace(0, along[-1], round(along[-1] / SPACING), endpoint=False)
    return np.stack([np.interp(stops, along, column) for column in closed.T], axis=1)
