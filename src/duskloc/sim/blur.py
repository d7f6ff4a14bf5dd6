"""Motion blur, from a sharp image and its depth."""

import cv2
import numpy as np

from duskloc.camera import Camera
from duskloc.geometry import Pose, transform

_COARSE = 4  # the flow is computed on an image this much smaller


def smear(image: np.ndarray, nearness: np.ndarray, pinhole: Camera, opening_from_closing: Pose) -> np.ndarray:
    """What a camera gathers while it moves that far, with `image` and its inverse depth seen halfway."""
    size, small = (pinhole.width, pinhole.height), (-(-pinhole.width // _COARSE), -(-pinhole.height // _COARSE))
    pixels = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)))
    coarse = cv2.resize(pixels, small).reshape(-1, 2)
    rays = np.c_[(coarse - (pinhole.cx, pinhole.cy)) / (pinhole.fx, pinhole.fy), np.ones(len(coarse))]
    moved = transform(opening_from_closing, rays / np.maximum(cv2.resize(nearness, small).reshape(-1, 1), 0.01))
    flow = (moved[:, :2] / np.maximum(moved[:, 2:], 0.01) - rays[:, :2]) * (pinhole.fx, pinhole.fy)
    longest = np.abs(flow).max()
    if longest < 1:
        return image
    flow = cv2.resize(flow.reshape(*small[::-1], 2).astype(np.float32), size)
    # Each pass averages two copies, half as far apart as the last: together they spread evenly along the flow.
    for share in 0.25 / 2 ** np.arange(min(int(np.log2(longest / 1.5)) + 1, 5)):
        shifts = (cv2.scaleAdd(flow, sign * share, pixels) for sign in (-1, 1))
        before, after = (cv2.remap(image, at, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for at in shifts)
        image = cv2.addWeighted(before, 0.5, after, 0.5, 0)
    return image
