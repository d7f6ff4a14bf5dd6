"""The first stage: a dark frame in, a brighter frame of the same size, stamp and camera out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from duskloc.config import Config
from duskloc.enhance import gain, nealmf, transformer
from duskloc.images import to_uint8
from duskloc.types import Frame


def make_enhancer(config: Config) -> Callable[[Frame], Frame]:
    """Thread-safe and stateless. Grey stays grey; the result has 8 bits, except that `none` returns the frame."""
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
