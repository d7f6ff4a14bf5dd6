"""What stands and hangs along the walls. The middle of every space stays free to drive in."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from duskloc.sim.style import Style
from duskloc.sim.surfaces import Box, Decal, Face, Piece, Space, solid

MARGIN = 0.65  # metres at each end of a wall that are free of furniture; a row of it is slid by no more
DOOR, DOOR_PITCH = (0.95, 2.05), 3.1  # the closed doors along a corridor
LAMP_OFFSETS: dict[str, list[tuple[float, float]]] = {  # from a space's centre; other kinds have one lamp, there
    "room": [(-1.7, -0.9), (1.7, 0.9)],
    "corridor": [(-1.55, 0), (1.55, 0)],
    "doorway": [],
}
# Each kind's material, and its smallest and largest width and height.
FURNITURE = {
    "shelves": ("wood", (0.7, 1.1), (1.2, 2.0)),
    "cartons": ("cardboard", (0.5, 0.6), (0.8, 1.1)),
    "desk": ("wood", (1.2, 0.75), (1.2, 0.75)),
    "drawers": ("steel", (0.9, 0.9), (0.9, 0.9)),
    "lockers": ("steel", (0.9, 1.8), (0.9, 1.8)),
}
STOCKED = ("shelves", "cartons")  # the other kinds are all of one model
HANGINGS = {
    "poster": ((0.55, 0.75), (0.8, 1.1)),
    "painting": ((0.55, 0.5), (1.1, 0.9)),
    "pinboard": ((0.8, 0.7), (1.2, 1.0)),
    "whiteboard": ((0.9, 0.7), (1.3, 1.0)),
}
COMMON_POSTERS = 3  # these hang all over a building


def furnish(box: Box, kind: str, shell: list[Face], seed: tuple[int, ...], style: Style) -> Space:
    rng = np.random.default_rng(seed)
    faces, pieces = [], []
    for face in shell:
        decals: list[Decal] = []
        if face.is_full_wall and kind != "doorway":
            wall = _Wall(face, kind, style, rng)
            decals = wall.decals
            pieces += wall.pieces
        elif face.kind == "floor" and kind == "room" and rng.random() > 1.5 * style.plainness - 0.5:
            decals = [Decal("rug", (*rng.uniform(0.8, 1.3, 2), *rng.uniform((3, 2.2), (4, 3))), _new_seed(rng))]
        faces.append(replace(face, decals=tuple(decals)))
    lamps = np.array([[*(box.centre + offset), box.top - 0.2, 0] for offset in LAMP_OFFSETS.get(kind, [(0, 0)])])
    for number, (x, y, _, _) in enumerate(lamps):
        lamps[number, 3] = on = number == 0 and kind != "corner"
        panel = Box(x - 0.3, y - 0.15, x + 0.3, y + 0.15, box.top, box.top - 0.01)
        faces.insert(0, solid(panel, "night lamp" if on else "lamp")[-1])
    return Space(box, kind, seed, faces, pieces, lamps.reshape(-1, 4))


def rearrange(space: Space, share: float, rng: np.random.Generator) -> Space:
    """Slides that share of the rows of furniture, restocks that share of the pieces, and removes a third as many."""
    slides = {
        wall: rng.choice([-1, 1]) * rng.uniform(0.3, MARGIN) * (rng.random() < share)
        for wall in sorted({piece.along for piece in space.pieces})
    }
    pieces = []
    for piece in space.pieces:
        if rng.random() < share:
            stock = tuple(d._replace(seed=_new_seed(rng)) if d.kind in STOCKED else d for d in piece.faces[0].decals)
            piece = piece._replace(faces=[replace(piece.faces[0], decals=stock), *piece.faces[1:]])
        if rng.random() >= share / 3:
            pieces.append(piece.slid(slides[piece.along]))
    return replace(space, pieces=pieces)


class _Wall:
    """The decals on one wall, and the furniture before it. Places along it are in metres from its left end."""

    def __init__(self, face: Face, kind: str, style: Style, rng: np.random.Generator) -> None:
        self.decals: list[Decal] = []
        self.pieces: list[Piece] = []
        self._face, self._style, self._rng, self._room = face, style, rng, kind == "room"
        self._length, self._height = face.size
        if kind == "corridor" and style.aisles:
            self._line_with_racks()
            return
        stops = [0.0, *self._fix_doors_or_window(kind), self._length]
        for start, end in zip(stops[::2], stops[1::2], strict=True):
            if kind != "corner":
                self._stand_furniture(max(start + 0.05, MARGIN), min(end - 0.05, self._length - MARGIN))
            self._hang_pictures(start, end)
        self.decals.append(Decal("socket", (0.3, self._height - 0.35, 0.08, 0.08), 0))

    def _fix_doors_or_window(self, kind: str) -> list[float]:
        """Returns where each begins and ends."""
        if self._room and self._length > 5.5:
            left, top, width = np.random.default_rng((self._style.seed, 6)).uniform((1.2, 0.3, 1), (3.4, 0.6, 1.5))
            self.decals.append(Decal("window", (left, top, width, 1.85), _new_seed(self._rng)))
            return [left, left + width]
        count = int(self._length / DOOR_PITCH + 0.1) if kind in ("corridor", "link") else 0
        ends = []
        for left in (np.arange(count) + 0.5) * self._length / max(count, 1) - DOOR[0] / 2:
            self.decals.append(Decal("door", (left, self._height - DOOR[1], *DOOR), 0))
            self.decals.append(Decal("plate", (left + 0.48, 1.0, 0.2, 0.1), _new_seed(self._rng), by_storey=True))
            ends += [left, left + DOOR[0]]
        return ends

    def _line_with_racks(self) -> None:
        """All hold the same goods, and differ in a small label."""
        edges = np.linspace(0, self._length, max(1, round(self._length / 1.22)) + 1)
        for start, end in pairwise(edges):
            label = Decal("plate", (0.1, 0.75, 0.2, 0.1), _new_seed(self._rng), by_storey=True)
            self._stand(start, end - start, 0.2, 2.2, "wood", Decal("shelves", (0, 0, end - start, 2.2), 0), label)

    def _stand_furniture(self, start: float, end: float) -> None:
        rng, plainness = self._rng, self._style.plainness
        odds = np.array([3 - 2 * plainness, 1 - 0.5 * plainness, self._room, 0.3 + plainness, 1.5 * plainness])
        widest_gap = (0.4 + 1.6 * plainness) * (1 if self._room else 0.4)
        while True:
            kind = str(rng.choice(list(FURNITURE), p=odds / odds.sum()))
            material, smallest, largest = FURNITURE[kind]
            start, (width, height) = start + rng.uniform(0, widest_gap), rng.uniform(smallest, largest)
            if start + width > end:
                return
            front = [Decal(kind, (0, 0, width, height), _new_seed(rng), by_storey=True)]
            if material == "steel" and rng.random() > plainness:
                front.append(
                    Decal(
                        "notice",
                        (rng.uniform(0.05, 0.5), rng.uniform(0.05, 0.5), 0.21, 0.3),
                        _new_seed(rng),
                        by_storey=True,
                    )
                )
            self._stand(
                start, width, (0.35 if kind == "shelves" else 0.55) if self._room else 0.28, height, material, *front
            )
            start += width + 0.03

    def _stand(self, start: float, width: float, depth: float, height: float, material: str, *front: Decal) -> None:
        along, left = self._face.frame[:2, 0] / self._length, self._face.frame[:2, 2]
        inward = np.array([along[1], -along[0]])
        box = Box.between(left + start * along, left + (start + width) * along + depth * inward, height)
        *sides, top, _ = solid(box, material)
        sides.sort(key=lambda side: -side.frame[:2, 0] @ along)  # the front first, the back last
        sides[0] = replace(sides[0], decals=front)
        self.pieces.append(Piece(box, (round(along[0]), round(along[1])), [*sides[:3], top]))

    def _hang_pictures(self, start: float, end: float) -> None:
        rng, plainness = self._rng, self._style.plainness
        while (start := start + 0.08 + rng.uniform(0, 0.1 + 5 * plainness**3)) < end - 0.3:
            common = rng.random() < 0.7 * plainness**1.5
            kind = "poster" if common else str(rng.choice(list(HANGINGS)))
            width, height = (0.7, 1.0) if common else rng.uniform(*HANGINGS[kind])
            if start + width > end - 0.05:
                kind, width, height, common = "notice", 0.21, 0.3, False
            seed = int(rng.integers(COMMON_POSTERS)) if common else _new_seed(rng)
            top, by_storey = rng.uniform(0.95, 1.2) - height / 2, not common and rng.random() > plainness
            self.decals.append(Decal(kind, (start, top, width, height), seed, by_storey))
            if rng.random() > 2 * plainness:
                below = (start + rng.uniform(0, width - 0.21), top + height + rng.uniform(0.05, 0.15), 0.21, 0.3)
                self.decals.append(Decal("notice", below, _new_seed(rng), by_storey))
            start += width


def _new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(COMMON_POSTERS, 1 << 62))
