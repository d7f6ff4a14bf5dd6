"""The floor plan: one room, or a ring of corridors with rooms along its two long sides."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from duskloc.errors import DusklocError
from duskloc.geometry import Pose, make_pose
from duskloc.sim.furnishing import furnish, rearrange
from duskloc.sim.style import Style
from duskloc.sim.surfaces import Box, Space, lining

MAX_ROOMS = 2000
ROOM_WIDTH, ROOM_DEPTH, HEIGHT = 6.0, 5.0, 2.6
CORRIDOR, CORE, WALL = 2.2, 3.0, 0.2  # widths; the core is the solid middle of the ring
DOOR_WIDTH, DOOR_HEIGHT = 1.4, 2.1
STOREY = 3.5  # from one floor to the next


class Building:
    """Another seed gives the same walls with other furniture and other surfaces. The origin is in the middle.

    `rooms` above 1 is rounded up to an even number. With `twins`, the north corridor and its rooms are an exact copy
    of the south ones, turned by 180° about the origin; only the two short corridors that join them differ.
    As `plainness` goes from 0 to 1, walls get barer and more of what is left repeats. Further `floors` differ from the
    first only in their stock, their door plates and some pictures.
    """

    def __init__(
        self, seed: int = 0, rooms: int = 1, twins: bool = False, plainness: float = 0.25, floors: int = 1
    ) -> None:
        if seed < 0 or not 1 <= rooms <= MAX_ROOMS:
            raise DusklocError(f"a building needs a seed of 0 or more and 1 to {MAX_ROOMS} rooms")
        if twins and rooms == 1:
            raise DusklocError("twin corridors need a building of at least 2 rooms")
        if not 0 <= plainness <= 1 or floors < 1:
            raise DusklocError("a building needs a plainness from 0 to 1 and at least 1 floor")
        self.seed, self.floors, self.style = seed, floors, Style.draw(seed, plainness)
        if rooms == 1:
            room = Box(-ROOM_WIDTH / 2, -ROOM_DEPTH / 2, ROOM_WIDTH / 2, ROOM_DEPTH / 2, HEIGHT)
            self.spaces = [furnish(room, "room", lining(room, [room]), (seed, 2, 0), self.style)]
            return
        wing = _south_wing((rooms + 1) // 2)
        boxes = [box for box, _ in wing] + [box.turned() for box, _ in wing]
        south, north = [], []
        for number, (box, kind) in enumerate(wing):
            shell = lining(box, boxes)
            south.append(furnish(box, kind, shell, (seed, 0, number), self.style))
            copied = twins and kind != "link"
            north.append(_turn(furnish(box, kind, shell, (seed, int(not copied), number), self.style), len(wing)))
        self.spaces = south + north

    def rearranged(self, share: float = 0.5, seed: int = 0) -> "Building":
        """On a later day: that share of the furniture is slid by 30 to 65 cm, and of the stock replaced."""
        later, rng = copy(self), np.random.default_rng((self.seed, seed, 5))
        later.spaces = [rearrange(space, share, rng) for space in self.spaces]
        return later

    @cached_property
    def corridor_lamps(self) -> np.ndarray:
        """The corridors light each other."""
        return np.concatenate([space.lamps for space in self.spaces if space.kind != "room"])

    def space_at(self, position: np.ndarray) -> Space | None:
        """None inside a wall or outside the building."""
        x, y, (storey, z) = *position[:2], divmod(position[2], STOREY)
        if not 0 <= storey < self.floors:
            return None
        boxes = ((space, space.box) for space in self.spaces)
        return next((s for s, b in boxes if b.west <= x < b.east and b.south <= y < b.north and 0 < z < b.top), None)

    def is_free(self, points: ArrayLike, clearance: float = 0.25) -> np.ndarray:
        """Whether a robot of that radius can stand at each of (..., 2) points."""
        points = np.asarray(points, float)
        inside, blocked = np.zeros((2, *points.shape[:-1]), bool)
        for space in self.spaces:
            inside |= space.box.distance(points) == 0
            for box in space.obstacles:
                blocked |= box.distance(points) <= clearance
        return inside & ~blocked


def upstairs(poses: Pose, floor: int) -> Pose:
    """(..., 4, 4) poses on the ground floor, taken to the same places on another."""
    return make_pose(np.eye(3), (0, 0, floor * STOREY)) @ poses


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


def _turn(space: Space, wing_size: int) -> Space:
    """A space of the south wing, moved to its place in the north one."""
    shell = [replace(face.turned(), leads_to=(face.leads_to + wing_size) % (2 * wing_size)) for face in space.shell]
    pieces = [piece.turned() for piece in space.pieces]
    return replace(space, box=space.box.turned(), shell=shell, pieces=pieces, lamps=space.lamps * (-1, -1, 1, 1))
