"""The network's input: a reduced grey image with the lighting divided out. Training uses the same code."""

import cv2
import numpy as np

_STRIDE = 4  # the wide blurs run on an image this much smaller
_SIGMA = 3.0  # in pixels of that smaller image
_FAINTEST_CONTRAST = 0.03  # relative; fainter texture is not raised to full strength


def normalize_contrast(grey: np.ndarray) -> np.ndarray:
    """(H, W) float32 of any brightness scale, to zero local mean and about unit local contrast."""
    light = _surround(grey)
    light += 0.02 * cv2.mean(light)[0] + 1e-6
    detail = grey / light - 1
    return detail / cv2.sqrt(_surround(detail * detail) + _FAINTEST_CONTRAST**2)


def _surround(image: np.ndarray) -> np.ndarray:
    height, width = image.shape
    small = cv2.resize(image, (width // _STRIDE, height // _STRIDE), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), _SIGMA), (width, height))
