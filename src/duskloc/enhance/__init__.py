"""The first stage: a dark frame in, a brighter frame of the same size, stamp and camera out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from duskloc.config import Config
from duskloc.enhance import gain, nealmf, transformer
from duskloc.enhance.noise import exposures_wanted
from duskloc.enhance.stack import Stack
from duskloc.geometry import Pose
from duskloc.images import to_uint8
from duskloc.types import Frame

_DARK, _LIGHT = 2.0, 1.4  # exposures wanted, above which stacking begins and below which it ends


class Enhancer:
    """The whole stage: while tracking in the dark it stacks each camera's frames, and then applies the method."""

    def __init__(self, config: Config) -> None:
        tracks = config.localize.mode == "track" and config.localize.method == "geometry"
        self._most = config.enhance.stack if tracks else 1
        self._brighten = make_enhancer(config)
        self._stacks: dict[str, Stack] = {}

    def __call__(self, frame: Frame, odom_from_camera: Pose | None = None) -> Frame:
        wanted, stack = self._wanted(frame), self._stacks.pop(frame.camera_name, None)
        if odom_from_camera is not None and not np.isfinite(odom_from_camera).all():
            odom_from_camera = None
        if stack and wanted > _LIGHT and stack.takes(frame):
            self._stacks[frame.camera_name] = stack
            frame = stack.add(frame, odom_from_camera, wanted, self._most)
        elif wanted > _DARK:
            self._stacks[frame.camera_name] = Stack(frame, odom_from_camera, wanted)
        return self._brighten(frame)

    def wants_odometry(self, frame: Frame) -> bool:
        """If not, the frame gives the same result without it, and need not wait for it."""
        return self._wanted(frame) > _LIGHT

    def _wanted(self, frame: Frame) -> float:
        return exposures_wanted(frame.image) if self._most > 1 and frame.camera else 0.0


def make_enhancer(config: Config) -> Callable[[Frame], Frame]:
    """`enhance.method` alone: stateless and thread-safe. Grey stays grey, and all but `none` give 8 bits."""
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
