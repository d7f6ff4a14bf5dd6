"""People who walk round the building, or stand in the way. Each is a flat figure that faces the camera."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from duskloc.sim.building import Building
from duskloc.sim.canvas import Canvas
from duskloc.sim.routes import SPACING, headings, loop

FIGURE_SIZE = 0.7, 1.8
STRIDE, STANCES = 1.4, 8  # metres in two steps, and the pictures that show them


class Person(NamedTuple):
    x: float
    y: float
    seed: int = 0  # of their clothes
    stance: int = 0


class Crowd:
    """`count` people on the building's loop, either way round. A quarter of them stand still."""

    def __init__(self, building: Building, count: int, seed: int = 0) -> None:
        rng = np.random.default_rng((seed, 4))
        self._path = loop(building)
        self._starts = rng.uniform(0, len(self._path) * SPACING, count)
        self._speeds = rng.choice([-1, -1, 0, 1], count) * rng.uniform(0.6, 1.4, count)
        self._asides = rng.choice([-1, 1], count) * rng.uniform(0.1, 0.5, count)
        self._seeds = rng.integers(1 << 30, size=count).tolist()
        heading = headings(self._path)
        self._leftwards = np.c_[-np.sin(heading), np.cos(heading)]

    def __call__(self, seconds: float) -> list[Person]:
        walked = self._starts + self._speeds * seconds
        stops = (walked / SPACING).astype(int) % len(self._path)
        places = self._path[stops] + self._asides[:, None] * self._leftwards[stops]
        stances = (walked / STRIDE * STANCES).astype(int) % STANCES
        return [Person(x, y, *looks) for (x, y), *looks in zip(places, self._seeds, stances.tolist(), strict=True)]


@lru_cache(maxsize=128)
def figure(seed: int, stance: int) -> np.ndarray:
    """uint8 BGR reflectance, black outside the outline."""
    canvas = Canvas.blank(*FIGURE_SIZE, np.random.default_rng(seed))
    shirt, trousers, hair = canvas.colour(60), canvas.colour(45, 100), canvas.colour(35, 80)
    skin = np.array([140, 165, 215]) * canvas.rng.uniform(0.45, 1.05)
    swing = np.sin(2 * np.pi * stance / STANCES)
    for side in -1, 1:
        foot, hand = (0.35 + 0.1 * side, 1.7 + 0.05 * side * swing), (0.35 + 0.27 * side, 0.92 - 0.05 * side * swing)
        canvas.stroke([(0.35 + 0.085 * side, 0.92), foot], 0.15, trousers * (1 + 0.15 * side * swing))
        canvas.disc(np.add(foot, (0, 0.03)), 0.07, 35)
        canvas.stroke([(0.35 + 0.19 * side, 0.38), (0.35 + 0.26 * side, 0.65), hand], 0.09, shirt * 0.85)
        canvas.disc(np.add(hand, (0, 0.04)), 0.045, skin)
    canvas.polygon([(0.15, 0.34), (0.35, 0.29), (0.55, 0.34), (0.52, 0.93), (0.18, 0.93)], shirt)
    chest = canvas.part(0.2, 0.4, 0.3, 0.4)
    chest.write(chest.word(3), 0.02, 0.1, 0.08, 255 - shirt)
    chest.polygon(chest.somewhere(4) * (1, 0.6) + (0, 0.15), chest.colour())
    canvas.part(0.31, 0.22, 0.08, 0.09).fill(skin * 0.85)
    canvas.disc((0.35, 0.13), 0.1, hair)
    canvas.disc((0.35, 0.17), 0.082, skin)
    for x in 0.32, 0.38:
        canvas.disc((x, 0.155), 0.009, 40)
    return canvas.image
