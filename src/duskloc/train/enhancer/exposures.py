"""Training batches: a folder's images under varied simulated exposures. Tensors are (batch, BGR, height, width)."""

import logging
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from duskloc.errors import DusklocError
from duskloc.files.images import IMAGE_SUFFIXES, read_image, to_uint8
from duskloc.process.progress import track

log = logging.getLogger(__name__)

MOST_IMAGES = 8000  # 2 GB in memory; a larger folder is sampled evenly
KEPT_SIZE = (320, 240)


def load_images(folder: Path) -> list[np.ndarray]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    images = []
    for path in track(paths[:: len(paths) // MOST_IMAGES + 1], "Reading"):
        try:
            image = cv2.resize(to_uint8(read_image(path)), KEPT_SIZE, interpolation=cv2.INTER_AREA)
        except DusklocError as error:
            log.warning("skipped: %s", error)
            continue
        images.append(image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    if not images:
        raise DusklocError(f"{folder} is not a folder with readable images in it")
    return images


def exposed_views(images: list[np.ndarray], count: int, side: int, rng: np.random.Generator) -> Tensor:
    """Whole scenes, small: as they are, evenly dark, or lit in pools. Values are 0 to 1."""
    views, size = [], (side, side)
    for index in rng.integers(len(images), size=count):
        zoom = rng.uniform(0.4, 1)
        crop = _crop(images[index], int(zoom * KEPT_SIZE[0]), int(zoom * KEPT_SIZE[1]), rng)
        view = cv2.resize(crop, size).astype(np.float32) / 255  # not averaged, so that it keeps a full image's contrast
        if rng.random() < 0.1:
            view[:] = view[..., 1:2].copy()  # a grey camera
        elif rng.random() < 0.5:
            view *= np.exp(rng.normal(0, 0.1, 3)).astype(np.float32)
        if rng.random() < 0.75:
            pools = rng.normal(0, rng.choice([0.1, 0.5, 1.0]), (*rng.integers(2, 6, 2), 1)).astype(np.float32)
            light = np.exp(cv2.resize(pools, size, interpolation=cv2.INTER_CUBIC) - rng.uniform(0, 3.3))
            view = view ** np.float32(rng.choice([1, 1, rng.uniform(1, 2.2)])) * light[..., None]
        views.append(view.clip(0, 1))
    return torch.from_numpy(np.stack(views).astype(np.float32)).permute(0, 3, 1, 2)


def _crop(image: np.ndarray, width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    top, left = rng.integers(len(image) - height + 1), rng.integers(image.shape[1] - width + 1)
    crop = image[top : top + height, left : left + width]
    return cv2.flip(crop, 1) if rng.random() < 0.5 else crop
