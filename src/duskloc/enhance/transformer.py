"""The zero-reference Transformer: curves predicted on a thumbnail and applied at full size, in one ONNX graph."""

from collections.abc import Sequence
from math import ceil

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.models import model_path
from duskloc.runtime import Network

NOISY_STOPS = 4.5  # of gain, at which `enhance.denoising` applies in full
MOST_PIXELS = 2**21  # in one run of the graph, which takes some 60 bytes for each


class Transformer:
    def __init__(self, config: Config) -> None:
        path = config.enhance.model or model_path("enhancer")
        self._network = Network(path, config.runtime)
        if "side" not in self._network.metadata:
            raise DusklocError(f"{path} is not an enhancer: enhance.model takes a file from `duskloc train enhancer`")
        self._side = int(self._network.metadata["side"])
        self._denoising = config.enhance.denoising

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """uint8, grey or BGR."""
        thumbnail = np.stack([self._reduce(plane) for plane in _planes(image)])
        # The graph spreads its curves over whatever it is given, so a photograph goes through as interleaved copies.
        stride = ceil((image.shape[0] * image.shape[1] / MOST_PIXELS) ** 0.5)
        bright = np.empty(image.shape, np.uint8)
        pieces = [np.s_[row::stride, column::stride] for row, column in np.ndindex(stride, stride)]
        for piece in pieces:
            planes, gain = (each[0] for each in self._network(np.stack(_planes(image[piece]))[None], thumbnail[None]))
            merged = cv2.merge(list(planes))
            bright[piece] = merged if image.ndim == 3 else cv2.cvtColor(merged, cv2.COLOR_BGR2GRAY)
        return self._denoise(bright, gain, pieces)

    def _reduce(self, plane: np.ndarray) -> np.ndarray:
        """In floats: rounding a dark thumbnail to whole grey levels would make the gain jump between frames."""
        return cv2.resize(plane.astype(np.float32), (self._side, self._side), interpolation=cv2.INTER_AREA) / 255

    def _denoise(self, bright: np.ndarray, gain: np.ndarray, pieces: list[tuple[slice, slice]]) -> np.ndarray:
        """Smooth curves cannot remove noise, so each part is blended with a 3×3 blur as far as it was amplified."""
        coarse = self._denoising * np.minimum(np.log2(np.maximum(gain, 1)) / NOISY_STOPS, 1)
        smooth = cv2.GaussianBlur(bright, (3, 3), 0)
        for piece in pieces:
            share = cv2.resize(coarse, bright[piece].shape[1::-1])
            smooth[piece] = cv2.blendLinear(smooth[piece], bright[piece], share, 1 - share)
        return smooth


def _planes(image: np.ndarray) -> Sequence[np.ndarray]:
    return cv2.split(image) if image.ndim == 3 else [image] * 3
