"""The floor plan: one room, or a ring of corridors with rooms along its two long sides."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from duskloc.errors import DusklocError
from duskloc.sim.surfaces import Box, Face, Space, lining, solid

MAX_ROOMS = 2000
ROOM_WIDTH, ROOM_DEPTH, HEIGHT = 6.0, 5.0, 2.6
CORRIDOR, CORE, WALL = 2.2, 3.0, 0.2  # widths; the core is the solid middle of the ring
DOOR_WIDTH, DOOR_HEIGHT = 1.4, 2.1
LAMP_OFFSETS: dict[str, list[tuple[float, float]]] = {  # from a space's centre; other kinds have one lamp, there
    "room": [(-1.7, -0.9), (1.7, 0.9)],
    "corridor": [(-1.55, 0), (1.55, 0)],
    "doorway": [],
}


class Building:
    """Another seed gives the same walls with other furniture and other surfaces. The origin is in the middle.

    `rooms` above 1 is rounded up to an even number. With `twins`, the north corridor and its rooms are an exact copy
    of the south ones, turned by 180° about the origin; only the two short corridors that join them differ.
    """

    def __init__(self, seed: int = 0, rooms: int = 1, twins: bool = False) -> None:
        if seed < 0 or not 1 <= rooms <= MAX_ROOMS:
            raise DusklocError(f"a building needs a seed of 0 or more and 1 to {MAX_ROOMS} rooms")
        if twins and rooms == 1:
            raise DusklocError("twin corridors need a building of at least 2 rooms")
        self.seed = seed
        if rooms == 1:
            room = Box(-ROOM_WIDTH / 2, -ROOM_DEPTH / 2, ROOM_WIDTH / 2, ROOM_DEPTH / 2, HEIGHT)
            self.spaces = [_furnish(room, "room", lining(room, [room]), (seed, 2, 0))]
            return
        wing = _south_wing((rooms + 1) // 2)
        boxes = [box for box, _ in wing] + [box.turned() for box, _ in wing]
        south, north = [], []
        for number, (box, kind) in enumerate(wing):
            faces = lining(box, boxes)
            south.append(_furnish(box, kind, faces, (seed, 0, number)))
            copied = twins and kind != "link"
            north.append(_turn(_furnish(box, kind, faces, (seed, int(not copied), number)), len(wing)))
        self.spaces = south + north

    def space_at(self, position: np.ndarray) -> Space | None:
        """None inside a wall or outside the building."""
        x, y, z = position
        boxes = ((space, space.box) for space in self.spaces)
        return next((s for s, b in boxes if b.west <= x < b.east and b.south <= y < b.north and 0 < z < b.top), None)

    def is_free(self, points: ArrayLike, clearance: float = 0.25) -> np.ndarray:
        """Whether a robot of that radius can stand at each of (..., 2) points."""
        points = np.asarray(points, float)
        inside, blocked = np.zeros((2, *points.shape[:-1]), bool)
        for space in self.spaces:
            inside |= space.box.distance(points) == 0
            for box in space.furniture + [_footprint(face) for face in _full_walls(space.faces)]:
                blocked |= box.distance(points) <= clearance
        return inside & ~blocked


def _south_wing(rooms: int) -> list[tuple[Box, str]]:
    """Half of the ring, from west to east."""
    pitch = ROOM_WIDTH + WALL
    end, inner, outer = rooms * pitch / 2, -CORE / 2, -CORE / 2 - CORRIDOR
    wing = [(Box(-end - CORRIDOR, outer, -end, inner, HEIGHT), "corner")]
    edges = np.linspace(-end, end, rooms + 1).tolist()
    for west, east in pairwise(edges):
        middle, front = (west + east) / 2, outer - WALL
        wing += [
            (Box(west, outer, east, inner, HEIGHT), "corridor"),
            (Box(middle - DOOR_WIDTH / 2, front, middle + DOOR_WIDTH / 2, outer, DOOR_HEIGHT), "doorway"),
            (Box(west + WALL / 2, front - ROOM_DEPTH, east - WALL / 2, front, HEIGHT), "room"),
        ]
    corner = Box(end, outer, end + CORRIDOR, inner, HEIGHT)
    return [*wing, (corner, "corner"), (corner._replace(south=inner, north=-inner), "link")]


def _furnish(box: Box, kind: str, faces: list[Face], seed: tuple[int, ...]) -> Space:
    """Furniture stands along the walls, which leaves the middle of every space free to drive in."""
    rng = np.random.default_rng(seed)
    furniture: list[Box] = []
    things: list[Face] = []
    deepest, widest_gap = (0.6, 1.6) if kind == "room" else (0.3, 4.0)
    for wall in _full_walls(faces) if kind in ("room", "corridor", "link") else []:
        length = np.linalg.norm(wall.frame[:, 0])
        along, left = wall.frame[:2, 0] / length, wall.frame[:2, 2]
        inward, start = np.array([along[1], -along[0]]), 0.65
        while (start := start + rng.uniform(0, widest_gap)) + (width := rng.uniform(0.5, 1.2)) < length - 0.65:
            what, tallest = [("shelves", 2.0), ("cabinet", 1.4), ("crate", 0.9)][rng.integers(3)]
            ends = left + start * along, left + (start + width) * along + rng.uniform(0.6, 1) * deepest * inward
            furniture.append(Box.between(*ends, rng.uniform(0.6, 1) * tallest))
            things += solid(furniture[-1], what)
            start += width + 0.05
    lamps = np.array([[*(box.centre + offset), HEIGHT - 0.2, 0] for offset in LAMP_OFFSETS.get(kind, [(0, 0)])])
    for number, (x, y, _, _) in enumerate(lamps):
        lamps[number, 3] = on = number == 0 and kind != "corner"
        things += solid(
            Box(x - 0.25, y - 0.15, x + 0.25, y + 0.15, HEIGHT, HEIGHT - 0.06), "night lamp" if on else "lamp"
        )
    return Space(box, kind, seed, things + faces, furniture, lamps.reshape(-1, 4))


def _turn(space: Space, wing_size: int) -> Space:
    """A space of the south wing, moved to its place in the north one."""
    flip = np.array([-1, -1, 1, 1])
    faces = [Face(f.frame * flip[:3, None], f.kind, (f.leads_to + wing_size) % (2 * wing_size)) for f in space.faces]
    furniture = [box.turned() for box in space.furniture]
    return replace(space, box=space.box.turned(), faces=faces, furniture=furniture, lamps=space.lamps * flip)


def _full_walls(faces: list[Face]) -> list[Face]:
    """Those that reach the floor, unlike the wall over a door."""
    return [face for face in faces if face.kind == "wall" and face.frame[2, 1] + face.frame[2, 2] < 1e-6]


def _footprint(wall: Face) -> Box:
    return Box.between(wall.frame[:2, 2], wall.frame[:2, 2] + wall.frame[:2, 0], HEIGHT)
