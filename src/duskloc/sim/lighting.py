"""Painted faces under the building's lamps, which cast no shadows."""

import cv2
import numpy as np

from duskloc.sim.building import Building
from duskloc.sim.surfaces import Space
from duskloc.sim.textures import paint

LIGHT_STEP = 0.1  # metres between the points at which the light is computed


def lit_texture(building: Building, space: Space, number: int, night: bool) -> np.ndarray:
    """A face as a noiseless camera sees it: uint8 BGR with a gamma of 2. At night only some of the lamps are on."""
    face = space.faces[number]
    if face.kind.endswith("lamp"):
        return np.full((2, 2, 3), 25 if night and face.kind == "lamp" else 255, np.uint8)
    right, down, corner = face.frame.T
    width, height = float(np.linalg.norm(right)), float(np.linalg.norm(down))
    tint = np.random.default_rng((*space.seed, 0, 1)).uniform(190, 220, 3)
    reflectance = paint(face.kind, width, height, np.random.default_rng((*space.seed, number, 2)), tint)

    lamps = space.lamps
    if space.kind != "room":  # the corridors light each other
        lamps = np.concatenate([other.lamps for other in building.spaces if other.kind != "room"])
    lamps = lamps[(space.box.distance(lamps[:, :2]) < 7) & (lamps[:, 3] >= night), :3]
    across, along = (np.linspace(0, 1, 2 + int(side / LIGHT_STEP)) for side in (width, height))
    to_lamps = (
        lamps - (corner + across[:, None] * right + along[:, None, None] * down)[:, :, None]
    )  # (rows, columns, N, 3)
    distances = np.linalg.norm(to_lamps, axis=-1)
    facing = np.maximum(to_lamps @ np.cross(down, right) / (width * height) / distances, 0)
    direct = (facing / (distances**2 + 1)).sum(-1)
    light = 0.003 + 5 * direct**2 if night else 0.55 + 0.9 * direct
    shade = np.clip(255 * np.sqrt(light), 0, 255).astype(np.uint8)
    shade = cv2.cvtColor(cv2.resize(shade, reflectance.shape[1::-1]), cv2.COLOR_GRAY2BGR)
    return cv2.multiply(reflectance, shade, scale=1 / 255)
