from pathlib import Path
from typing import Literal

from pydantic import Field

from duskloc.config.section import Section


class EnhanceConfig(Section):
    method: Literal["none", "gain", "nealmf", "transformer"] = "none"
    """How a frame is brightened before its features are extracted."""
    reading: Literal["mended", "printed"] = "mended"
    """`nealmf` only. `printed` follows the paper's equations to the letter: slower, and white turns grey."""
    model: Path | None = None
    """`transformer` only. An ONNX file from `duskloc train enhancer`, in place of the one that ships."""
    denoising: float = Field(0.6, ge=0, le=1)
    """`transformer` only. The share of the noise removed from a dark frame; 0 leaves the paper's curves alone."""
