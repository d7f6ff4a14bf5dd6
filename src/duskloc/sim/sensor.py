"""A simple image sensor: exposure, shot and read noise, a gamma of 2, and 8 bits."""

from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

Light = Literal["lit", "dim", "dark", "night", "black", "lamps"]

# The electrons that white collects in a pixel, and the grey level that white is then given.
EXPOSURES: dict[Light, tuple[float, float]] = {
    "lit": (8000, 255),
    "dim": (120, 70),
    "dark": (30, 35),
    "night": (9, 20),
    "black": (1, 15),
    "lamps": (500, 200),
}
READ_NOISE = 1.5  # electrons
SPARE = 1 << 18  # how many windows into the stored noise there are


def expose(clean: np.ndarray, light: Light, rng: np.random.Generator) -> np.ndarray:
    """What the camera reports of a clean uint8 image."""
    electrons, white = EXPOSURES[light]
    signal = electrons * np.linspace(0, 1, 256, dtype=np.float32) ** 2
    # Two windows into stored noise add up to a fresh field, several times faster than drawing one.
    stored = _stored_noise(clean.size + SPARE)
    first, second = rng.integers(SPARE, size=2)
    noisy = (stored[0, first : first + clean.size] + stored[1, second : second + clean.size]).reshape(clean.shape)
    noisy *= cv2.LUT(clean, np.sqrt(signal + READ_NOISE**2))
    noisy += cv2.LUT(clean, signal)
    np.sqrt(np.maximum(noisy, 0, out=noisy), out=noisy)
    return cv2.convertScaleAbs(noisy, alpha=white / electrons**0.5)


@lru_cache(maxsize=2)
def _stored_noise(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((2, size), np.float32) * np.float32(0.5**0.5)
