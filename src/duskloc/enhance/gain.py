"""Linear gain, with as much smoothing as the gain calls for."""

import cv2
import numpy as np

TARGET_MEAN = 0.42 * 255
MOST_GAIN = 64.0  # beyond it there are only four grey levels to stretch
SIGMA_PER_STOP = 0.15  # pixels


def gain(image: np.ndarray) -> np.ndarray:
    """uint8, grey or BGR. An image that is bright enough is not changed."""
    factor = min(TARGET_MEAN / max(image[::4, ::4].mean(), 1e-6), MOST_GAIN)
    if factor <= 1:
        return image
    return cv2.GaussianBlur(cv2.convertScaleAbs(image, alpha=factor), (5, 5), SIGMA_PER_STOP * np.log2(factor))
