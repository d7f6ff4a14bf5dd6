"""The zero-reference Transformer: curves predicted on a thumbnail and applied at full size, in one ONNX graph."""

from itertools import pairwise
from math import ceil

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.files.images import to_grey
from duskloc.models import model_path
from duskloc.process.runtime import Network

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
        """uint8, grey or BGR. All but the graph stays in 8 bits: beside a GPU, that work is most of the time."""
        planes = np.empty((3, *image.shape[:2]), np.uint8)
        if image.ndim == 3:
            cv2.split(image, list(planes))
        else:
            planes[:] = image
        thumbnail = np.stack([self._reduce(plane) for plane in planes])
        # The graph spreads its curves over whatever it is given, so a photograph goes through as interleaved copies.
        stride = ceil((planes[0].size / MOST_PIXELS) ** 0.5)
        for row, column in np.ndindex(stride, stride):
            piece = planes[None, :, row::stride, column::stride]
            piece[:], gain = self._network(np.ascontiguousarray(piece), thumbnail[None])
        if image.ndim == 2:
            planes = to_grey(cv2.merge(list(planes)))[None]
        self._denoise(planes, gain[0])
        return cv2.merge(list(planes))

    def _reduce(self, plane: np.ndarray) -> np.ndarray:
        """In floats: rounding a dark thumbnail to whole grey levels would make the gain jump between frames."""
        edges = np.linspace(0, len(plane), self._side + 1)
        bands = (plane[int(top) : ceil(bottom)] for top, bottom in pairwise(edges))
        rows = np.vstack([cv2.reduce(band, 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F) for band in bands])
        return cv2.resize(rows, (self._side, self._side), interpolation=cv2.INTER_AREA) / 255

    def _denoise(self, planes: np.ndarray, gain: np.ndarray) -> None:
        """Smooth curves cannot remove noise, so each part is blended with a 3×3 blur as far as it was amplified."""
        coarse = self._denoising * np.minimum(np.log2(np.maximum(gain, 1)) / NOISY_STOPS, 1)
        share = cv2.resize(cv2.convertScaleAbs(coarse, alpha=255), planes.shape[:0:-1])
        rest, smooth = ~share, np.empty_like(share)
        for plane in planes:
            cv2.multiply(cv2.GaussianBlur(plane, (3, 3), 0, smooth), share, smooth, 1 / 255)
            cv2.add(cv2.multiply(plane, rest, plane, 1 / 255), smooth, plane)
