"""DINOv2-S: its pooled tokens describe the place, and each of its patches serves as a keypoint."""

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.keypoints.matching import stored_descriptors
from duskloc.models import model_path
from duskloc.process.runtime import Network
from duskloc.types import Features, Frame

PATCH, PATCHES = 14, 300  # a patch's side in pixels, and about how many a frame is reduced to
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # of its training images, RGB
LEAST_MEAN = 0.4  # darker frames are raised to this


class Dinov2:
    def __init__(self, config: Config) -> None:
        self._network = Network(config.features.model or model_path("dinov2"), config.runtime)
        published = None if config.features.model else self._network.metadata.get("identity")
        self.identity = f"dinov2:{published or self._network.digest}"

    def __call__(self, frame: Frame) -> Features:
        size = np.array(frame.image.shape[1::-1])
        columns, rows = np.rint(size * (PATCHES / size.prod()) ** 0.5).clip(1, PATCHES).astype(int).tolist()
        image = cv2.resize(
            frame.image.astype(np.float32), (columns * PATCH, rows * PATCH), interpolation=cv2.INTER_AREA
        )
        rgb = np.atleast_3d(image)[..., ::-1] / np.iinfo(frame.image.dtype).max
        brightness = float(rgb.mean())
        rgb = np.minimum(rgb * max(1, LEAST_MEAN / (brightness + 1e-6)), 1)
        tokens, values = self._network(np.ascontiguousarray(((rgb - MEAN) / DEVIATION).transpose(2, 0, 1)[None]))
        place = np.cbrt((tokens[0, 1:].clip(1e-6) ** 3).mean(0))  # generalized-mean pooling; token 0 is no patch
        values = values[:, 1:] / np.linalg.norm(values[:, 1:], axis=-1, keepdims=True)
        cells, scale = np.mgrid[:rows, :columns][::-1].reshape(2, -1).T, size / (columns, rows)
        return Features(
            frame.stamp,
            frame.camera,
            self.identity,
            place / np.linalg.norm(place),
            keypoints=((cells + 0.5) * scale - 0.5).astype(np.float32),
            descriptors=stored_descriptors(np.concatenate(values, axis=1)),
            pixel_size=max(1.0, float(scale.mean()) / PATCH),
            brightness=brightness,
        )
