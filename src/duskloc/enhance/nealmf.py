"""NEALMF: brighten (EAINDA), denoise twice (INLM), sharpen. Images are uint8, grey or BGR."""

import cv2
import numpy as np

from duskloc.enhance.eainda import bands, eainda

CUTOFF = 60  # D0 of Eq. 15, in cycles across the image
STRENGTH = 3  # h of Eq. 18, in grey levels
SHARPENING, SHARPENING_SIGMA = 1.0, 1.0  # k and L of Eq. 20, which the paper leaves open


def nealmf(image: np.ndarray, printed: bool = False) -> np.ndarray:
    if printed:
        return unsharp(non_local_means(fourier_low_pass(eainda(image, printed)), patch=7, search=21))
    return unsharp(_reduced_means(low_pass(eainda(image, printed))))


def fourier_low_pass(image: np.ndarray) -> np.ndarray:
    """Eq. 15 as printed, along rows and then columns. Each edge of the image bleeds into the opposite one."""
    channels: np.ndarray = np.atleast_3d(image)
    smooth = np.empty(channels.shape, np.uint8)
    for channel in range(channels.shape[2]):
        plane = channels[..., channel].astype(np.float32)
        for lines in plane, plane.T:
            length = len(lines[0])
            gaussian = np.exp(-(np.arange(length // 2 + 1) ** 2) / (2 * CUTOFF**2))
            for band in bands(lines):
                lines[band] = np.fft.irfft(np.fft.rfft(lines[band]) * gaussian, length)
        smooth[..., channel] = cv2.convertScaleAbs(plane)
    return smooth.reshape(image.shape)


def low_pass(image: np.ndarray) -> np.ndarray:
    """Eq. 15 as the blur that it amounts to."""
    sigma_y, sigma_x = _sigmas(image)
    return cv2.GaussianBlur(image, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y)


def non_local_means(image: np.ndarray, patch: int, search: int) -> np.ndarray:
    """Eqs. 16 to 19, with a patch's pixels weighted equally."""
    return cv2.fastNlMeansDenoising(image, None, STRENGTH, patch, search)


def unsharp(image: np.ndarray) -> np.ndarray:
    """Eq. 20."""
    return cv2.addWeighted(image, 1 + SHARPENING, cv2.GaussianBlur(image, (0, 0), SHARPENING_SIGMA), -SHARPENING, 0)


def _reduced_means(smooth: np.ndarray) -> np.ndarray:
    """The low-pass leaves so little fine detail that the correction can be found on a reduced image."""
    height, width = smooth.shape[:2]
    factor = max(1, round(1.6 * min(_sigmas(smooth))))
    small = cv2.resize(smooth, (width // factor, height // factor))
    correction = cv2.addWeighted(non_local_means(small, patch=3, search=5), 1, small, -1, 128)
    return cv2.addWeighted(smooth, 1, cv2.resize(correction, (width, height)), 1, -128)


def _sigmas(image: np.ndarray) -> list[float]:
    return [side / (2 * np.pi * CUTOFF) for side in image.shape[:2]]
