"""The zero-reference Transformer: curves predicted on a thumbnail and applied at full size, in one ONNX graph."""

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.models import model_path
from duskloc.runtime import Network

NOISY_STOPS = 4.5  # of gain, at which `enhance.denoising` applies in full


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
        planes = np.stack(cv2.split(image) if image.ndim == 3 else [image] * 3)
        thumbnail = np.stack([self._reduce(plane) for plane in planes])
        planes, gain = (output[0] for output in self._network(planes[None], thumbnail[None]))
        bright = cv2.merge(list(planes))
        return self._denoise(bright if image.ndim == 3 else cv2.cvtColor(bright, cv2.COLOR_BGR2GRAY), gain)

    def _reduce(self, plane: np.ndarray) -> np.ndarray:
        """In floats: rounding a dark thumbnail to whole grey levels would make the gain jump between frames."""
        return cv2.resize(plane.astype(np.float32), (self._side, self._side), interpolation=cv2.INTER_AREA) / 255

    def _denoise(self, bright: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """Smooth curves cannot remove noise, so each part is blended with a 3×3 blur as far as it was amplified."""
        share = self._denoising * np.minimum(np.log2(np.maximum(gain, 1)) / NOISY_STOPS, 1)
        share = cv2.resize(share, bright.shape[1::-1])
        return cv2.blendLinear(cv2.GaussianBlur(bright, (3, 3), 0), bright, share, 1 - share).reshape(bright.shape)
