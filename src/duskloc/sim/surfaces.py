"""What a building is made of: boxes of air, joined by openings and lined with rectangles. z is up, the floor is 0."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float
    top: float
    bottom: float = 0.0

    @classmethod
    def between(cls, corner: np.ndarray, opposite: np.ndarray, top: float) -> "Box":
        (west, south), (east, north) = np.sort([corner, opposite], axis=0)
        return cls(west, south, east, north, top)

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.west + self.east, self.south + self.north]) / 2

    def turned(self) -> "Box":
        """Half a turn about the origin."""
        return Box(-self.east, -self.north, -self.west, -self.south, self.top, self.bottom)

    def distance(self, points: np.ndarray) -> np.ndarray:
        """From (..., 2) points of the floor to the footprint; 0 inside it."""
        return np.linalg.norm(points - np.clip(points, (self.west, self.south), (self.east, self.north)), axis=-1)

    def sides(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The left and right end of each side, as seen from inside."""
        west, south, east, north = self[:4]
        corners = np.array([[west, north], [east, north], [east, south], [west, south]])
        return list(zip(corners, np.roll(corners, -1, axis=0), strict=True))


class Decal(NamedTuple):
    kind: str
    area: tuple[float, float, float, float]  # left, top, width and height on its face, in metres
    seed: int
    by_storey: bool = False  # it looks different on each floor


@dataclass(frozen=True, eq=False)
class Face:
    """A rectangle that is visible from one side."""

    frame: np.ndarray  # (3, 3) columns: the top edge rightwards, the left edge downwards, the top-left corner
    kind: str  # what it is made of, or "opening"
    leads_to: int = -1  # the space behind an opening
    decals: tuple[Decal, ...] = ()

    @cached_property
    def size(self) -> tuple[float, float]:
        """Width and height."""
        return tuple(np.linalg.norm(self.frame[:, :2], axis=0).round(6).tolist())

    @property
    def is_full_wall(self) -> bool:
        """One that reaches the floor, unlike the wall over a door."""
        return self.kind == "wall" and self.frame[2, 1] + self.frame[2, 2] < 1e-6

    def turned(self) -> "Face":
        return replace(self, frame=self.frame * [[-1], [-1], [1]])


class Piece(NamedTuple):
    """Of furniture."""

    box: Box
    along: tuple[int, int]  # the direction of the wall behind it
    faces: list[Face]  # the front first

    def turned(self) -> "Piece":
        return Piece(self.box.turned(), (-self.along[0], -self.along[1]), [face.turned() for face in self.faces])

    def slid(self, metres: float) -> "Piece":
        x, y = np.multiply(metres, self.along)
        faces = [replace(face, frame=face.frame + np.outer((x, y, 0), (0, 0, 1))) for face in self.faces]
        return Piece(Box(*np.add(self.box, (x, y, x, y, 0, 0))), self.along, faces)


@dataclass(frozen=True, eq=False)
class Space:
    """A room, a doorway or a stretch of corridor."""

    box: Box
    kind: str
    seed: tuple[int, ...]  # spaces with one seed look the same
    shell: list[Face]
    pieces: list[Piece]
    lamps: np.ndarray  # (N, 4): position, and 1 if it stays on at night

    @property
    def furniture(self) -> list[Box]:
        return [piece.box for piece in self.pieces]

    @cached_property
    def obstacles(self) -> list[Box]:
        """The furniture and the walls."""
        walls = (face.frame[:2] for face in self.shell if face.is_full_wall)
        return self.furniture + [Box.between(wall[:, 2], wall[:, 2] + wall[:, 0], self.box.top) for wall in walls]

    @cached_property
    def faces(self) -> list[Face]:
        return self.shell + [face for piece in self.pieces for face in piece.faces]

    @cached_property
    def frames(self) -> np.ndarray:
        """(N, 3, 3), of all faces."""
        return np.array([face.frame for face in self.faces])


def upright(left: np.ndarray, right: np.ndarray, bottom: float, top: float, kind: str, leads_to: int = -1) -> Face:
    return Face(np.array([[*(right - left), 0], [0, 0, bottom - top], [*left, top]]).T, kind, leads_to)


def level(box: Box, height: float, kind: str, faces_up: bool) -> Face:
    near, far = (box.north, box.south) if faces_up else (box.south, box.north)
    return Face(np.array([[box.east - box.west, 0, 0], [0, far - near, 0], [box.west, near, height]]).T, kind)


def solid(box: Box, kind: str) -> list[Face]:
    """The outside of a box."""
    sides = [upright(right, left, box.bottom, box.top, kind) for left, right in box.sides()]
    return [*sides, level(box, box.top, kind, faces_up=True), level(box, box.bottom, kind, faces_up=False)]


def lining(box: Box, others: list[Box]) -> list[Face]:
    """The inside of a box, open wherever one of `others` touches it."""
    faces = [level(box, 0, "floor", faces_up=True), level(box, box.top, "ceiling", faces_up=False)]
    extents = np.array(others)[:, :4].reshape(-1, 2, 2)  # other, low or high, x or y
    for (left, right), facing in zip(box.sides(), (0, 0, 1, 1), strict=True):
        length = float(np.linalg.norm(right - left))
        along = (right - left) / length
        across = int(along[0] != 0)
        reach = np.sort(np.clip((extents - left) @ along, 0, length), axis=1)
        touching = np.isclose(extents[:, facing, across], left[across]) & (reach[:, 1] - reach[:, 0] > 1e-6)
        pieces: list[tuple[float, float, float, float, int]] = []  # start, end, bottom, top, the space behind
        done = 0.0
        for other in sorted(np.flatnonzero(touching).tolist(), key=lambda other: reach[other, 0]):
            (start, end), lintel = reach[other], min(box.top, others[other].top)
            pieces += [(done, start, 0, box.top, -1), (start, end, 0, lintel, other), (start, end, lintel, box.top, -1)]
            done = end
        for start, end, bottom, top, other in [*pieces, (done, length, 0, box.top, -1)]:
            if end - start > 1e-6 and top > bottom:
                kind = "wall" if other < 0 else "opening"
                faces.append(upright(left + start * along, left + end * along, bottom, top, kind, other))
    return faces
