"""A calibrated camera: pixels to rays and back. Pixel (0, 0) is the centre of the top-left pixel, as in OpenCV."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Camera:
    """Intrinsics of the image as it arrives, after any binning and cropping."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"  # or rational_polynomial, equidistant
    distortion: tuple[float, ...] = ()

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    @property
    def focal(self) -> float:
        return (self.fx + self.fy) / 2

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) points on the plane z = 1 of the optical frame; NaN where the lens model has no such ray."""
        if not len(pixels) or not any(self.distortion):
            return (np.asarray(pixels, float) - (self.cx, self.cy)) / (self.fx, self.fy)
        return cv2.undistortPoints(np.asarray(pixels, float)[:, None], self.matrix, np.array(self.distortion))[:, 0]

    def project(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) pixels of (N, 3) points in front of the camera, given in the optical frame."""
        if not len(points) or not any(self.distortion):
            return points[:, :2] / points[:, 2:] * (self.fx, self.fy) + (self.cx, self.cy)
        still = np.zeros(3)
        return cv2.projectPoints(points.astype(float), still, still, self.matrix, np.array(self.distortion))[0][:, 0]
