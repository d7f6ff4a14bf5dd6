"""Training pairs: two views of one scene, from different viewpoints and in different light."""

from pathlib import Path

import cv2
import numpy as np
from torch.utils.data import Dataset

from duskloc.features.contrast import normalize_contrast
from duskloc.train.features.scenes import photographed, rendered
from duskloc.train.features.sensor import blur, record

_RENDERED, _PAIRS_A_BUILDING = 0.1, 1000  # a share of all pairs; a building takes a while to furnish
_WEAK_CORNER = 0.01  # the response of a corner that counts as half


class Pairs(Dataset):
    """Item `n` depends on the seed and `n` alone, so a resumed run sees what an unbroken one would."""

    def __init__(self, photos: list[Path], seed: int) -> None:
        self.photos, self.seed = photos, seed

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray, np.float32]:
        """(2 views, [image, corners], CROP, CROP), and the `Scene`'s twins and roll. The first view is like a map's."""
        rng = np.random.default_rng([self.seed, number])
        is_rendered = rng.random() < _RENDERED
        scene = rendered(number // _PAIRS_A_BUILDING, rng) if is_rendered else photographed(self.photos, rng)
        views = (scene.first, rng.uniform(0, 0.35), False), (scene.second, rng.random() ** 0.6, True)
        images = [[network_input(bgr, darkness, rng, harsh), _corner_density(bgr)] for bgr, darkness, harsh in views]
        return np.array(images), scene.twins.astype(np.float32), np.float32(scene.roll)


def network_input(bgr: np.ndarray, darkness: float, rng: np.random.Generator, harsh: bool = False) -> np.ndarray:
    """Through the camera, then binned 2×2 and normalized, as on the robot. `harsh` adds what no survey has."""
    grey = record(blur(bgr, rng, harsh), darkness, rng, harsh).astype(np.float32)
    return normalize_contrast(cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def _corner_density(bgr: np.ndarray) -> np.ndarray:
    """What the network should find whatever the light: the clean view's Shi-Tomasi peaks, as spots of mass up to 1."""
    grey = cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(normalize_contrast(grey.astype(np.float32) + 8), (5, 5), 0.9)
    dx, dy = (cv2.Sobel(smooth, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, xy, yy = (cv2.GaussianBlur(product, (7, 7), 1.3) for product in (dx * dx, dx * dy, dy * dy))
    response = np.maximum((xx + yy) / 2 - cv2.magnitude((xx - yy) / 2, xy), 1e-4)
    sharpened = cv2.pow(response * 100, 6)
    share = sharpened / cv2.sepFilter2D(sharpened, -1, np.ones(7), np.ones(7))
    return share * response / (response + _WEAK_CORNER)
