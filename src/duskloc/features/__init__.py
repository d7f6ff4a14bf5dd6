"""The second stage: keypoints, their descriptors and a place descriptor from a frame."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from duskloc.config import Config
from duskloc.images import read_image, to_grey
from duskloc.types import Features, Frame

_CLASSES = {"dusknet": "DuskNet", "sift": "Sift", "orb": "Orb", "vlmsf": "Vlmsf", "dinov2": "Dinov2"}


class Extractor:
    """The configured method, behind the mask. Thread-safe."""

    def __init__(self, config: Config) -> None:
        method = config.features.method
        self._extract = getattr(import_module(f"{__name__}.{method}"), _CLASSES[method])(config)
        self._mask = to_grey(read_image(config.features.mask)) > 0 if config.features.mask else None
        self.identity: str = self._extract.identity

    def __call__(self, frame: Frame) -> Features:
        features = self._extract(frame)
        if self._mask is None:
            return features
        shape = np.array(self._mask.shape)
        cells = ((features.keypoints[:, ::-1] + 0.5) * shape / frame.image.shape[:2]).astype(int).clip(0, shape - 1)
        keep = self._mask[cells[:, 0], cells[:, 1]]
        return replace(features, keypoints=features.keypoints[keep], descriptors=features.descriptors[keep])

    def for_map(self, frame: Frame) -> Features:
        return self(frame)


def make_extractor(config: Config) -> Extractor:
    return Extractor(config)
