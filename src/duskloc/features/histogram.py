"""The grey-level histogram. Grey, so that a mono camera can use a colour camera's map."""

import cv2
import numpy as np

BINS = 64


def histogram(grey: np.ndarray) -> np.ndarray:
    """(BINS,) float32 that sum to 1."""
    return cv2.calcHist([grey], [0], None, [BINS], [0, 256]).ravel() / np.float32(grey.size)
