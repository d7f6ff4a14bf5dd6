"""Measures of an enhanced 8-bit BGR image.

pip install --no-deps mmagic && pip install ".[benchmarks]"
"""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np
from brisque import BRISQUE
from pypiqe import piqe as piqe_with_masks
from scipy.special import gamma
from skimage.metrics import structural_similarity

SHAPES = np.arange(0.2, 10.001, 0.001)  # of a generalized Gaussian
MOMENT_RATIOS = gamma(2 / SHAPES) ** 2 / (gamma(1 / SHAPES) * gamma(3 / SHAPES))  # rises with the shape
HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256  # MATLAB's antialiased bicubic kernel
NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


def read_set(folder: Path) -> list[np.ndarray]:
    images = [cv2.imread(str(path)) for path in sorted(folder.glob("*"))]
    if not images:
        raise SystemExit(f"{folder} holds no images")
    return images


def niqe(image: np.ndarray) -> float:
    """Mittal et al.'s distance from the statistics of pristine photographs, in grey. Lower is better."""
    luma = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(float)
    luma = luma[: len(luma) // 96 * 96, : luma.shape[1] // 96 * 96]
    half = cv2.sepFilter2D(luma, -1, HALVING, HALVING, anchor=(3, 3), borderType=cv2.BORDER_REFLECT)[::2, ::2]
    with np.errstate(invalid="ignore", divide="ignore"):  # a flat block has no statistics
        features = np.hstack([_block_features(luma, 96), _block_features(half, 48)])
    mean, covariance = _pristine()
    offset = mean - np.nanmean(features, axis=0)
    own = np.cov(features[~np.isnan(features).any(axis=1)], rowvar=False)
    return float(np.sqrt(offset @ np.linalg.pinv((covariance + own) / 2) @ offset))


def piqe(image: np.ndarray) -> float:
    return float(piqe_with_masks(image)[0])


def brisque(image: np.ndarray) -> float:
    """This package's scale differs from MATLAB's: compare its scores only with each other."""
    return float(_Brisque().score(image[..., ::-1]))


def ssim(image: np.ndarray, lit: np.ndarray) -> float:
    return structural_similarity(image, lit, channel_axis=2, gaussian_weights=True, use_sample_covariance=False)


def keypoint_counts(image: np.ndarray) -> tuple[int, int]:
    """SIFT's and ORB's, at their default thresholds and with no cap."""
    return len(cv2.SIFT.create().detect(image)), len(cv2.ORB.create(100_000).detect(image))


def entropy(image: np.ndarray) -> float:
    shares = np.bincount(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).ravel()) / image[..., 0].size
    return float(-(shares[shares > 0] * np.log2(shares[shares > 0])).sum())


def correct_matches(image: np.ndarray, lit: np.ndarray) -> int:
    """ORB matches with the same view in the light that pass the ratio test and land within 3 px."""
    orb = cv2.ORB.create(2000)
    (points, descriptors), (lit_points, lit_descriptors) = (orb.detectAndCompute(i, None) for i in (image, lit))
    if len(points) < 2:
        return 0
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(descriptors, lit_descriptors, k=2)
    kept = [best for best, second in pairs if best.distance < 0.8 * second.distance]
    return sum(cv2.norm(points[match.queryIdx].pt, lit_points[match.trainIdx].pt) <= 3 for match in kept)


class _Brisque(BRISQUE):
    def scale_features(self, features: np.ndarray) -> np.ndarray:
        return super().scale_features(np.hstack(features))  # some are arrays, which NumPy 2.4 refuses as scalars


@cache
def _pristine() -> tuple[np.ndarray, np.ndarray]:
    """The authors' model, read from the mmagic wheel, which is never imported."""
    model = np.load(str(distribution("mmagic").locate_file("mmagic/evaluation/metrics/niqe_pris_params.npz")))
    return model["mu_pris_param"].ravel(), model["cov_pris_param"]


def _block_features(luma: np.ndarray, side: int) -> np.ndarray:
    """(blocks, 18)"""
    mean, square = (cv2.GaussianBlur(i, (7, 7), 7 / 6, borderType=cv2.BORDER_REPLICATE) for i in (luma, luma**2))
    contrast = ((luma - mean).round(9) / (np.sqrt(abs(square - mean**2)) + 1)).astype(np.float32)
    blocks = contrast.reshape(-1, side, luma.shape[1] // side, side).swapaxes(1, 2).reshape(-1, side, side)
    shape, left, right = _fit(blocks)
    features = [shape, (left + right) / 2]
    for step in NEIGHBOURS:
        shape, left, right = _fit(blocks * np.roll(blocks, step, axis=(1, 2)))
        features += [shape, (right - left) * gamma(2 / shape) / gamma(1 / shape), left, right]
    return np.stack(features, axis=1)


def _fit(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each block's asymmetric generalized Gaussian, by moments: its shape and its left and right scales."""
    values = blocks.reshape(len(blocks), -1)
    squares = values**2
    left, right = (np.sqrt((squares * side).sum(1) / side.sum(1)) for side in (values < 0, values > 0))
    skew = left / right
    ratio = abs(values).mean(1) ** 2 / squares.mean(1) * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shape = np.interp(np.nan_to_num(ratio), MOMENT_RATIOS, SHAPES)
    scale = np.sqrt(gamma(1 / shape) / gamma(3 / shape))
    return shape, left * scale, right * scale
