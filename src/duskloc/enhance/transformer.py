"""The zero-reference Transformer: curves predicted on a thumbnail and applied at full size, all in one ONNX graph."""

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.models import model_path
from duskloc.runtime import Network

WELL_LIT = 0.42  # mean from which an image is not denoised; from an eighth of it down, it is in full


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
        height, width = image.shape[:2]
        if height % 2 or width % 2:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes = np.stack(cv2.split(image) if image.ndim == 3 else [image] * 3)
        thumbnail = np.stack([self._reduce(plane) for plane in planes])
        stops = np.log2(WELL_LIT / (thumbnail.mean() + 1e-6))
        denoising = np.array([self._denoising * np.clip(stops / 3, 0, 1)], np.float32)
        bright = cv2.merge(list(self._network(planes[None], thumbnail[None], denoising)[0][0]))[:height, :width]
        return np.ascontiguousarray(bright) if image.ndim == 3 else cv2.cvtColor(bright, cv2.COLOR_BGR2GRAY)

    def _reduce(self, plane: np.ndarray) -> np.ndarray:
        """In floats: rounding a dark thumbnail to whole grey levels would make the gain jump between frames."""
        return cv2.resize(plane.astype(np.float32), (self._side, self._side), interpolation=cv2.INTER_AREA) / 255
