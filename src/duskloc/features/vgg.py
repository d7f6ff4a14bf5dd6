"""A place descriptor from VGG-16's last convolution layer."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.models import model_path
from duskloc.process.runtime import Network

SIDE = 224
CHANNELS, CELLS = 512, SIDE // 16
# Maxima over a 4×4 grid of windows. One maximum would forget where things are, which is what tells standpoints apart.
WINDOW, STRIDE = 5, 3


class Vgg:
    def __init__(self, config: Config) -> None:
        self._path = config.features.model or model_path("vgg16")
        self._network = Network(self._path, config.runtime)
        self.digest = self._network.metadata.get("weights", self._network.digest)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """(16 × CHANNELS,) float32 of unit length, from uint8 grey or BGR."""
        small = np.atleast_3d(cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)).transpose(2, 0, 1)
        cells = self._network(np.ascontiguousarray(np.broadcast_to(small, (1, 3, SIDE, SIDE)), np.float32))[0]
        if cells.shape != (1, CHANNELS, CELLS, CELLS):
            raise DusklocError(f"{self._path} is not a VGG-16 from `duskloc models`: its output is {cells.shape}")
        cells = np.ascontiguousarray(cells[0].transpose(1, 2, 0))
        pooled = sliding_window_view(cells, (WINDOW, WINDOW), (0, 1))[::STRIDE, ::STRIDE].max((3, 4)) + 1e-6
        place = (pooled / np.linalg.norm(pooled, axis=2, keepdims=True)).ravel()  # a dark window counts as a lit one
        return place / np.linalg.norm(place)
