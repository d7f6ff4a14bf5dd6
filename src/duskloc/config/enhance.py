from pathlib import Path
from typing import Literal

from pydantic import Field

from duskloc.config.section import Section


class EnhanceConfig(Section):
    method: Literal["none", "gain", "nealmf", "transformer"] = "none"
    """How a frame is brightened before its features are extracted."""
    stack: int = Field(16, ge=1, le=64)
    """The most frames whose light is added up, in `track` mode and only while one frame has too little. 1 is off."""
    reading: Literal["mended", "printed"] = "mended"
    """`nealmf` only. `printed` follows the paper's equations to the letter: slower, and white turns grey."""
    model: Path | None = None
    """`transformer` only. An ONNX file from `duskloc train enhancer`, in place of the one that ships."""
    denoising: float = Field(0.65, ge=0, le=1)
    """`transformer` only. How far the most amplified parts are smoothed; 0 leaves the curves alone, as in the paper."""
