"""The perceptual hash: which of an image's 64 lowest frequencies are above their median."""

import cv2
import numpy as np


def perceptual_hash(grey: np.ndarray) -> np.ndarray:
    """(8,) uint8 of packed bits."""
    lowest = cv2.dct(cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32))[:8, :8]
    return np.packbits(lowest > np.median(lowest))
