"""The second stage: keypoints, their descriptors and a place descriptor from a frame."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from duskloc.config import Config
from duskloc.files.images import read_image, to_grey
from duskloc.types import Features, Frame

_CLASSES = {"dusknet": "DuskNet", "sift": "Sift", "orb": "Orb", "vlmsf": "Vlmsf", "dinov2": "Dinov2"}
_CLOSE_UP = 1.5


class Extractor:
    """The configured method, behind the mask. Thread-safe."""

    def __init__(self, config: Config) -> None:
        method = config.features.method
        self._extract = getattr(import_module(f"{__name__}.{method}"), _CLASSES[method])(config)
        self._mask = to_grey(read_image(config.features.mask)) > 0 if config.features.mask else None
        self.identity: str = self._extract.identity
        # SIFT and ORB search over scales themselves. DuskNet also maps a close-up, for robots that come nearer.
        self._zooms = [_CLOSE_UP] if method == "dusknet" and config.localize.method == "geometry" else []
        self.scales = 1 + len(self._zooms)

    def __call__(self, frame: Frame) -> Features:
        features = replace(self._extract(frame), camera_name=frame.camera_name, exposures=frame.exposures)
        return self._masked(features, frame)

    def for_map(self, frame: Frame) -> list[Features]:
        """A keyframe's features at each of the map's `scales`."""
        return [self(frame), *(self._masked(self._extract(frame, zoom), frame) for zoom in self._zooms)]

    def _masked(self, features: Features, frame: Frame) -> Features:
        if self._mask is None:
            return features
        shape = np.array(self._mask.shape)
        cells = ((features.keypoints[:, ::-1] + 0.5) * shape / frame.image.shape[:2]).astype(int).clip(0, shape - 1)
        keep = self._mask[cells[:, 0], cells[:, 1]]
        clear = int(keep[: features.clear_keypoints].sum())
        return replace(
            features, keypoints=features.keypoints[keep], descriptors=features.descriptors[keep], clear_keypoints=clear
        )
