"""RootSIFT on a binned image. Binning averages sensor noise away, and makes SIFT four times as fast."""

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.features.classic import binned, make_features, strongest
from duskloc.features.contrast import normalize_contrast
from duskloc.keypoints.matching import stored_descriptors
from duskloc.types import Features, Frame

PIXELS = 320 * 240
GREY_LEVELS = 40  # to one unit of local contrast


class Sift:
    identity = "sift:1"

    def __init__(self, config: Config) -> None:
        self._count = config.features.keypoints

    def __call__(self, frame: Frame) -> Features:
        grey = binned(frame, PIXELS)
        image = np.clip(128.5 + GREY_LEVELS * normalize_contrast(grey), 0, 255).astype(np.uint8)
        # Without the precise upscale, every keypoint lies a quarter of a pixel too far right and down.
        detector = cv2.SIFT.create(self._count, contrastThreshold=0.02, enable_precise_upscale=True)
        keypoints, histograms = detector.detectAndCompute(image, None)
        best = strongest(keypoints, self._count)
        roots = np.sqrt(histograms[best] if len(best) else np.zeros(0, np.float32)).reshape(-1, 16, 8)
        # What all 16 cells have in common is mostly the dominant direction, which unrelated keypoints share too.
        descriptors = stored_descriptors((roots - roots.mean(1, keepdims=True)).reshape(-1, 128))
        return make_features(frame, self.identity, grey, np.array([keypoints[k].pt for k in best]), descriptors)
