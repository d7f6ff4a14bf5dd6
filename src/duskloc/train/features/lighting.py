"""Random ways in which the light on a scene differs from the light it was photographed in."""

import cv2
import numpy as np

_GRID = 40  # fields are drawn this small, then enlarged
_Y, _X = np.mgrid[:_GRID, :_GRID].astype(np.float32) / _GRID


def light_field(size: int, rng: np.random.Generator) -> np.ndarray:
    """(size, size) gains on linear light, at most 1."""
    field = np.exp(
        cv2.resize(rng.normal(0, rng.uniform(0, 0.7), (4, 4)), (_GRID, _GRID), interpolation=cv2.INTER_CUBIC)
    )
    kind = rng.random()
    if kind < 0.25:  # pools of light under lamps
        field *= rng.uniform(0.005, 0.1) + sum(_spot(rng.uniform(0.08, 0.35), rng) for _ in range(rng.integers(1, 3)))
    elif kind < 0.35:  # the cone of a lamp on the robot
        field *= rng.uniform(0.01, 0.2) + np.minimum(_spot(rng.uniform(0.2, 0.5), rng) * rng.uniform(1, 6), 1)
    field = cv2.resize((field / field.max()).astype(np.float32), (size, size))
    return field * _shadows(size, rng) if rng.random() < 0.3 else field


def surface_response(rng: np.random.Generator) -> np.ndarray:
    """(256,) linear light for each 8-bit value. Sometimes not monotone: when lamps move, faces swap brightness."""
    light = np.linspace(0, 1, 256) ** rng.uniform(1.5, 2.9)
    if rng.random() < 0.25:
        light *= np.exp(np.interp(np.arange(256), np.linspace(0, 255, 6), rng.normal(0, 0.7, 6)))
    return (light / light.max()).astype(np.float32)


def polygon(size: int, reach: float, rng: np.random.Generator) -> np.ndarray:
    """A few int32 corners within about `reach` of a random point; both are fractions of `size`."""
    return (size * (rng.random(2) + rng.normal(0, reach, (rng.integers(3, 6), 2)))).astype(np.int32)


def _spot(radius: float, rng: np.random.Generator) -> np.ndarray:
    x, y = rng.uniform(-0.2, 1.2, 2)
    return np.exp(-((_X - x) ** 2 + (_Y - y) ** 2) / (2 * radius**2))


def _shadows(size: int, rng: np.random.Generator) -> np.ndarray:
    shade = np.ones((size // 2, size // 2), np.float32)
    for _ in range(rng.integers(1, 4)):
        cv2.fillPoly(shade, [polygon(size // 2, 0.35, rng)], rng.uniform(0.1, 0.7))
    penumbra = 2 * int(rng.integers(1, 7)) + 1
    return cv2.resize(cv2.blur(shade, (penumbra, penumbra)), (size, size))
