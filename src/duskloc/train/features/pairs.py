"""Training pairs: two views of one photograph, from different viewpoints and in different light."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from torch.utils.data import Dataset

from duskloc.features.contrast import normalize_contrast
from duskloc.files.images import read_image, to_uint8
from duskloc.train.features.lighting import polygon
from duskloc.train.features.sensor import blur, record

CROP = 160  # pixels as the network sees them; the camera model works at twice that
_LONGEST_SIDE = 640
_WEAK_CORNER = 0.01  # the response of a corner that counts as half


class Pairs(Dataset):
    """Item `n` depends on the seed and `n` alone, so a resumed run sees what an unbroken one would."""

    def __init__(self, photos: list[Path], seed: int) -> None:
        self.photos, self.seed = photos, seed

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """(2 views, [image, corners], CROP, CROP), and the homography from first to second in [-1, 1] coordinates."""
        rng = np.random.default_rng([self.seed, number])
        photo = self.pick(rng)
        photo_from_scene = framing(photo, rng)
        first, second = viewpoint(rng), viewpoint(rng, rolls=rng.random() < 0.3)
        views = [(first, rng.uniform(0, 0.35)), (second, rng.random() ** 0.6)]
        images = []
        for scene_from_view, darkness in views:
            bgr = crop(photo, photo_from_scene @ scene_from_view, 2 * CROP)
            if rng.random() < 0.2:
                self._occlude(bgr, rng)
            images.append([network_input(bgr, darkness, rng), _corner_density(bgr)])
        second_from_first = np.linalg.inv(second) @ first
        if rng.random() < 0.5:
            images, second_from_first = images[::-1], np.linalg.inv(second_from_first)
        return np.array(images), second_from_first.astype(np.float32)

    def pick(self, rng: np.random.Generator) -> np.ndarray:
        return _load(self.photos[rng.integers(len(self.photos))])

    def _occlude(self, bgr: np.ndarray, rng: np.random.Generator) -> None:
        """Covers a part with another photograph, as a nearer object would when the viewpoint changes."""
        mask = cv2.fillPoly(np.zeros(bgr.shape[:2], np.uint8), [polygon(len(bgr), 0.25, rng)], 1)
        cv2.copyTo(cv2.resize(self.pick(rng), mask.shape, interpolation=cv2.INTER_NEAREST), mask, bgr)


def framing(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Photograph pixels from [-1, 1] coordinates of a random square in it, mirrored half of the time."""
    height, width = photo.shape[:2]
    half = min(height, width) * rng.uniform(0.2, 0.5)
    x, y = rng.uniform(half, width - half), rng.uniform(half, height - half)
    return np.array([[half * rng.choice([-1, 1]), 0, x], [0, half, y], [0, 0, 1]])


def viewpoint(rng: np.random.Generator, rolls: bool = False) -> np.ndarray:
    """A random homography near the identity: roll, zoom, slant, perspective and shift."""
    roll = _rotation(rng.normal(0, 1.5 if rolls else 0.12))
    axis = _rotation(rng.uniform(0, np.pi))
    slant = np.exp(rng.normal(0, 0.1))
    homography = np.eye(3)
    homography[:2, :2] = np.exp(rng.normal(0, 0.22)) * roll @ axis @ np.diag([slant, 1 / slant]) @ axis.T
    homography[:2, 2], homography[2, :2] = rng.normal(0, 0.2, 2), rng.normal(0, 0.06, 2)
    return homography


def crop(photo: np.ndarray, photo_from_view: np.ndarray, size: int) -> np.ndarray:
    view_from_pixel = np.array([[2 / size, 0, 1 / size - 1], [0, 2 / size, 1 / size - 1], [0, 0, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warp = photo_from_view @ view_from_pixel
    return cv2.warpPerspective(photo, warp, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)


def network_input(bgr: np.ndarray, darkness: float, rng: np.random.Generator) -> np.ndarray:
    """Through the camera, then binned 2×2 and normalized, as on the robot."""
    grey = record(blur(bgr, rng), darkness, rng).astype(np.float32)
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


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@lru_cache(maxsize=2048)  # about 2 GB
def _load(path: Path) -> np.ndarray:
    photo = to_uint8(read_image(path))
    scale = _LONGEST_SIDE / max(photo.shape)
    photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return photo if photo.ndim == 3 else cv2.cvtColor(photo, cv2.COLOR_GRAY2BGR)
