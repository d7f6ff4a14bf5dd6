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


def reshading(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gains that give each surface a new brightness and keep its texture: when lamps move, edges change sign."""
    size = len(bgr)
    grey = cv2.cvtColor(cv2.resize(bgr, (size // 2, size // 2), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY)
    for _ in range(3):
        grey = cv2.medianBlur(grey, 5)
    levels = np.arange(256)
    gains = np.exp(np.interp(levels, np.linspace(0, 255, 5), rng.normal(0, 1.0, 5))) * (levels + 20) ** -rng.uniform(
        1, 5.5
    )
    return cv2.LUT(cv2.resize(grey, (size, size)), (gains / gains.max()).astype(np.float32))


def in_infrared(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey. Most dyes are clear in the near infrared, so coloured things turn bright and lose their print."""
    blue, green, red = cv2.split(bgr)
    brightest = cv2.max(cv2.max(blue, green), red)
    return cv2.addWeighted(brightest, 1, brightest - cv2.min(cv2.min(blue, green), red), rng.uniform(0, 1.5), 0)


def bloom(size: int, rng: np.random.Generator) -> np.ndarray:
    """(size, size) light of lamps in view, in units of the sensor's white: a burnt-out core, and a glow round it."""
    y, x = np.ogrid[:size, :size]
    lamps = rng.uniform((0, 0, 2), (size, size, 12), (rng.integers(1, 4), 3))
    glows = [(1 + ((x - left) ** 2 + (y - top) ** 2) / radius**2) ** -2 for left, top, radius in lamps]
    return (rng.uniform(2, 10) * np.sum(glows, 0)).astype(np.float32)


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
