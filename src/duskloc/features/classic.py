"""What SIFT and ORB have in common: a binned image in, OpenCV's keypoints out."""

from collections.abc import Sequence

import cv2
import numpy as np

from duskloc.features.vlad import aggregate
from duskloc.files.images import to_grey
from duskloc.keypoints.matching import unit_descriptors
from duskloc.types import Features, Frame

SMALLEST_SIDE = 32
PLACE_KEYPOINTS = 400  # in the dark, the weaker ones are mostly noise


def binned(frame: Frame, pixels: int) -> np.ndarray:
    """Float32 grey from 0 to 1, averaged down to about that many pixels at most."""
    grey = to_grey(frame.image).astype(np.float32) / np.iinfo(frame.image.dtype).max
    scale = min(1.0, (pixels / grey.size) ** 0.5)
    columns, rows = (max(SMALLEST_SIDE, round(side * scale)) for side in grey.shape[::-1])
    return cv2.resize(grey, (columns, rows), interpolation=cv2.INTER_AREA)


def strongest(keypoints: Sequence[cv2.KeyPoint], count: int) -> np.ndarray:
    """The numbers of the best keypoints, best first."""
    return np.argsort([-keypoint.response for keypoint in keypoints], kind="stable")[:count]


def make_features(
    frame: Frame, identity: str, grey: np.ndarray, points: np.ndarray, descriptors: np.ndarray
) -> Features:
    """From (N, 2) `points` in the pixels of `grey`, the binned frame."""
    scale = np.divide(frame.image.shape[1::-1], grey.shape[::-1])
    return Features(
        frame.stamp,
        frame.camera,
        identity,
        aggregate(unit_descriptors(descriptors[:PLACE_KEYPOINTS])),
        keypoints=((points.reshape(-1, 2) + 0.5) * scale - 0.5).astype(np.float32),
        descriptors=descriptors,
        pixel_size=max(1.0, float(scale.mean())),
        brightness=cv2.mean(grey)[0],
    )
