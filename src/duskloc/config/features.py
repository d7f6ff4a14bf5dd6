from pathlib import Path
from typing import Literal

from pydantic import Field

from duskloc.config.section import Section


class FeaturesConfig(Section):
    method: Literal["dusknet", "sift", "orb", "vlmsf", "dinov2"] = "dusknet"
    """`dusknet`, `sift` and `orb` give 6-DoF poses; `vlmsf` (ORB, hash, histogram, VGG-16) and `dinov2` give places."""
    keypoints: int = Field(1000, ge=50, le=8000)
    """The most keypoints taken from a frame."""
    follow: bool = True
    """While tracking at 8 Hz or more, follow keypoints by optical flow, and find them afresh as the view changes."""
    model: Path | None = None
    """An ONNX file to run in place of the method's own model, such as a fine-tuned one."""
    mask: Path | None = None
    """An image of the camera's view, at any scale, that is black where keypoints are to be ignored."""

    @property
    def uses_colour(self) -> bool:
        return self.method in ("vlmsf", "dinov2")

    @property
    def enough_pixels(self) -> int:
        """An image with more gives no better features."""
        return 640 * (480 if self.method == "orb" else 360)
