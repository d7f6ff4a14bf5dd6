"""ORB, as packed bits."""

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.features.classic import binned, make_features, strongest
from duskloc.types import Features, Frame

PIXELS = 640 * 480
LEAST_MEAN = 100  # FAST's threshold is in grey levels, so darker frames are raised to this mean
PYRAMID_STEP = 1.2


class Orb:
    identity = "orb:1"

    def __init__(self, config: Config) -> None:
        self._count = config.features.keypoints

    def __call__(self, frame: Frame) -> Features:
        grey = binned(frame, PIXELS)
        image = cv2.convertScaleAbs(grey, alpha=max(255, LEAST_MEAN / (cv2.mean(grey)[0] + 1e-6)))
        keypoints, bits = cv2.ORB.create(self._count, PYRAMID_STEP, fastThreshold=10).detectAndCompute(image, None)
        best = strongest(keypoints, self._count)
        descriptors = bits[best] if len(best) else np.zeros((0, 32), np.uint8)
        # OpenCV multiplies a level's pixel by the nominal scale, ignoring pixel centres and the level's rounded size.
        scales = PYRAMID_STEP ** np.array([keypoints[k].octave for k in best])[:, None]
        points, size = np.reshape([keypoints[k].pt for k in best], (-1, 2)) / scales, np.array(grey.shape[::-1])
        points = (points + 0.5) * size / np.rint(size / scales) - 0.5
        return make_features(frame, self.identity, grey, points, descriptors)
