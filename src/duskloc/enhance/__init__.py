"""The first stage: a dark frame in, a brighter frame of the same size, stamp and camera out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from duskloc.config import Config
from duskloc.enhance.gain import gain
from duskloc.types import Frame


def make_enhancer(config: Config) -> Callable[[Frame], Frame]:
    """Thread-safe and stateless. Grey stays grey; the result has 8 bits, except that `none` returns the frame."""
    if config.enhance.method == "none":
        return lambda frame: frame
    enhance: Callable[[np.ndarray], np.ndarray] = gain
    return lambda frame: replace(frame, image=enhance(frame.image))
