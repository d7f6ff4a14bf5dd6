"""The first stage: a dark frame in, a brighter frame of the same size, stamp and camera out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.enhance import gain, nealmf, transformer
from duskloc.enhance.noise import exposures_wanted
from duskloc.enhance.stack import Stack
from duskloc.files.images import binning, to_grey, to_uint8
from duskloc.geometry import Pose
from duskloc.types import Frame

_DARK, _LIGHT = 2.0, 1.4  # exposures wanted, above which stacking begins and below which it ends
_COSTLY = ("nealmf", "transformer")  # the methods that take longer than binning does


class Enhancer:
    """The whole stage: while tracking in the dark it stacks each camera's frames, and then applies the method.

    A costly method gets a large frame binned to what the extractor can use.
    """

    def __init__(self, config: Config) -> None:
        self._most = config.enhance.stack if config.localize.is_tracking else 1
        self._brighten = make_enhancer(config)
        self._is_costly = config.enhance.method in _COSTLY
        self._features = config.features
        self._stacks: dict[str, Stack] = {}
        self._measured: tuple[Frame | None, float] = None, 0.0

    def __call__(self, frame: Frame, odom_from_camera: Pose | None = None) -> Frame:
        wanted, stack = self._wanted(frame), self._stacks.pop(frame.camera_name, None)
        if odom_from_camera is not None and not np.isfinite(odom_from_camera).all():
            odom_from_camera = None
        if stack and wanted > _LIGHT and stack.takes(frame):
            self._stacks[frame.camera_name] = stack
            frame = stack.add(frame, odom_from_camera, wanted, self._most)
        elif wanted > _DARK:
            self._stacks[frame.camera_name] = Stack(frame, odom_from_camera, wanted)
        return self._brighten_binned(frame)

    def in_full(self, frame: Frame, enhanced: Frame) -> Frame:
        """For whoever watches: what `enhanced` would be had `frame` not been binned. A stack has no more to show."""
        return self._brighten(frame) if self._binning(frame) > 1 and enhanced.exposures == frame.exposures else enhanced

    def wants_odometry(self, frame: Frame) -> bool:
        """If not, the frame gives the same result without it, and need not wait for it."""
        return self._wanted(frame) > _LIGHT

    def _brighten_binned(self, frame: Frame) -> Frame:
        """The result has the frame's size again, so that its calibration and keypoints keep their meaning."""
        if (side := self._binning(frame)) == 1:
            return self._brighten(frame)
        height, width = frame.image.shape[:2]
        image = frame.image if self._features.uses_colour else to_grey(frame.image)
        binned = cv2.resize(image, (width // side, height // side), interpolation=cv2.INTER_AREA)
        bright = self._brighten(Frame(frame.stamp, binned)).image
        return replace(frame, image=cv2.resize(bright, (width, height), interpolation=cv2.INTER_AREA))

    def _binning(self, frame: Frame) -> int:
        return binning(frame.image, self._features.enough_pixels) if self._is_costly else 1

    def _wanted(self, frame: Frame) -> float:
        if self._measured[0] is not frame:  # a node asks twice
            self._measured = frame, exposures_wanted(frame.image) if self._most > 1 and frame.camera else 0.0
        return self._measured[1]


def make_enhancer(config: Config) -> Callable[[Frame], Frame]:
    """`enhance.method` alone, at full size: stateless and thread-safe. Grey stays grey; all but `none` give 8 bits."""
    enhance: Callable[[np.ndarray], np.ndarray]
    match config.enhance.method:
        case "none":
            return lambda frame: frame
        case "gain":
            enhance = gain.gain
        case "nealmf":
            enhance = partial(nealmf.nealmf, printed=config.enhance.reading == "printed")
        case "transformer":
            enhance = transformer.Transformer(config)
    return lambda frame: replace(frame, image=enhance(to_uint8(frame.image)))
