"""The reflectance of a face: paint, flooring or ceiling tiles, and the decals on it."""

import cv2
import numpy as np

from duskloc.sim.canvas import Canvas
from duskloc.sim.decals import CARDBOARD, PAINTERS, STEEL
from duskloc.sim.style import Style
from duskloc.sim.surfaces import Face

# A tile's length and width in metres, how much tiles differ in tone, and how dark their joints are.
_TILINGS = {"tiles": (0.45, 0.45, 0.16, 0.6), "planks": (1.1, 0.16, 0.2, 0.65), "carpet": (0.55, 0.55, 0.14, 0.9)}


def paint(face: Face, style: Style, rng: np.random.Generator, storey: int, corridor: bool) -> np.ndarray:
    """uint8 BGR."""
    canvas = Canvas.blank(*face.size, rng)
    if face.kind == "wall":
        _wall(canvas, style, style.dado if corridor else 0)
    elif face.kind == "floor" and style.flooring in _TILINGS:
        length, width, spread, joint = _TILINGS[style.flooring]
        _tile(canvas, style.floor, (length, width), spread * (1 - style.plainness), joint)
    elif face.kind == "ceiling":
        _tile(canvas, np.full(3, 228), (0.6, 0.6), 0, 0.8)
    else:
        canvas.fill({"floor": style.floor, "wood": style.wood, "steel": STEEL, "cardboard": CARDBOARD}[face.kind])
    for decal in face.decals:
        own = np.random.default_rng((style.seed, decal.seed, storey * decal.by_storey))
        PAINTERS[decal.kind](Canvas(canvas.part(*decal.area).image, own), style)
    return canvas.image


def _wall(canvas: Canvas, style: Style, dado: float) -> None:
    canvas.fill(style.paint)
    if canvas.height > 1:  # not the wall over a door
        canvas.part(0, canvas.height - dado, canvas.width, dado).fill(style.paint * (0.78, 0.76, 0.7))
        canvas.part(0, canvas.height - 0.1, canvas.width, 0.1).fill(style.wood * 0.55)


def _tile(canvas: Canvas, colour: np.ndarray, size: tuple[float, float], spread: float, joint: float) -> None:
    """Oblong tiles are staggered."""
    rows, columns = canvas.image.shape[:2]
    across, down = (max(1, round(side / tile)) for side, tile in zip((canvas.width, canvas.height), size, strict=True))
    canvas.fill(colour * joint)
    for row in range(down):
        shift = row % 3 / 3 * (size[0] > size[1])
        for column in range(across + 1):
            left, right = (round((edge - shift) * columns / across) for edge in (column, column + 1))
            tone = colour * (1 + canvas.rng.uniform(-spread, spread))
            corners = (left + 1, row * rows // down + 1), (right - 2, (row + 1) * rows // down - 2)
            cv2.rectangle(canvas.image, *corners, tone.tolist(), cv2.FILLED)
