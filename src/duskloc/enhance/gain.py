"""Linear gain, with as much smoothing as the gain calls for."""

import cv2
import numpy as np

TARGET_MEAN = 0.45
MOST_GAIN = 64.0  # of an 8-bit image: beyond it there are only four grey levels to stretch


def gain(image: np.ndarray) -> np.ndarray:
    """uint8, from uint8 or uint16. An image that is bright enough is not changed."""
    white = np.iinfo(image.dtype).max
    mean = float(image[::4, ::4].mean()) / white
    factor = float(np.clip(TARGET_MEAN / max(mean, 1e-9), 1, MOST_GAIN * white / 255))
    bright = cv2.convertScaleAbs(image, alpha=factor * 255 / white)
    if factor < 1.5:
        return bright
    return cv2.GaussianBlur(bright, (5, 5), min(0.3 * np.log2(factor), 1.0))
