"""Painted faces under the building's lamps. The only shadows are soft ones, where things meet."""

import cv2
import numpy as np

from duskloc.sim.building import Building
from duskloc.sim.surfaces import Space
from duskloc.sim.textures import paint

LIGHT_STEP = 0.1  # metres between the points at which the light is computed
SHADOW_REACH = 0.15  # metres


def lit_texture(building: Building, space: Space, number: int, storey: int, night: bool) -> np.ndarray:
    """A face as a noiseless camera sees it: uint8 BGR with a gamma of 2. Only a burning lamp is 255."""
    face, style = space.faces[number], building.style
    if face.kind.endswith("lamp"):
        return np.full((32, 32, 3), 25 if night and face.kind == "lamp" else 255, np.uint8)
    rng = np.random.default_rng((*space.seed, number, 2))
    reflectance = paint(face, style, rng, storey, corridor=space.kind != "room")

    right, down, corner = face.frame.T
    across, along = ((np.arange(count) + 0.5) / count for count in (2 + round(side / LIGHT_STEP) for side in face.size))
    points = corner + across[:, None] * right + along[:, None, None] * down
    light = light_at(building, space, points, np.cross(down, right) / np.prod(face.size), night)
    if face.kind in ("wall", "floor"):
        light *= 1 - 0.45 * np.exp(-_clearance(space, points, walls=face.kind == "floor") / SHADOW_REACH)
        light *= 1 + 0.04 * (1 - style.plainness) * rng.uniform(-1, 1, light.shape)  # wear
    shade = cv2.cvtColor(np.minimum(255 * np.sqrt(light), 250).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    return cv2.multiply(reflectance, cv2.resize(shade, reflectance.shape[1::-1]), scale=1 / 255)


def light_at(building: Building, space: Space, points: np.ndarray, normal: np.ndarray, night: bool) -> np.ndarray:
    """On a surface at (..., 3) points of a space; 1 shows white as white. At night only some of the lamps are on."""
    lamps = space.lamps if space.kind == "room" else building.corridor_lamps
    lamps = lamps[(space.box.distance(lamps[:, :2]) < 7) & (lamps[:, 3] >= night), :3]
    to_lamps = lamps - points[..., None, :]
    squares = np.einsum("...i,...i", to_lamps, to_lamps)
    direct = (np.maximum(to_lamps @ normal, 0) / np.sqrt(squares + 1e-9) / (squares + 1)).sum(-1)
    return 0.003 + 5 * direct**2 if night else 0.56 - 0.08 * abs(normal[0]) + 0.9 * direct


def _clearance(space: Space, points: np.ndarray, walls: bool) -> np.ndarray:
    """From (..., 3) points to the nearest furniture, and to the walls or else the ceiling."""
    heights = points[..., 2]
    nearest = np.full_like(heights, np.inf) if walls else space.box.top - heights + SHADOW_REACH
    for box in space.obstacles if walls else space.furniture:
        nearest = np.minimum(nearest, np.hypot(box.distance(points[..., :2]), np.maximum(heights - box.top, 0)))
    return nearest
