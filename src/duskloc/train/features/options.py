from pathlib import Path
from typing import Literal

from pydantic import Field

from duskloc.config.section import Section


class FeatureTraining(Section):
    folder: Path
    """A folder of well-lit photographs. They need no poses or labels."""
    out: Path = Path("runs/dusknet")
    """The folder for the checkpoint and `dusknet.onnx`. Training resumes from a checkpoint found there."""
    fine_tune: bool = False
    """Start from the shipped weights, at a tenth of the learning rate."""
    keep_maps: bool = False
    """Fine-tune with the descriptors held close to the shipped ones, so that existing maps serve with no rebuild."""
    steps: int = Field(35_000, ge=1)
    """Steps for keypoints and local descriptors. The learning rate falls to zero over the last 60%."""
    place_steps: int = Field(1500, ge=1)
    """Steps for the place head, which is trained afterwards."""
    pairs: int = Field(8, ge=1, le=128)
    """Pairs of views in a step."""
    learning_rate: float = Field(2e-3, gt=0, le=0.1)
    """Peak learning rate."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU when there is one."""
    workers: int = Field(0, ge=0, le=64)
    """Processes that draw training pairs. A GPU needs about eight to stay busy."""
    threads: int = Field(1, ge=1, le=256)
    """Threads for torch."""
    seed: int = Field(0, ge=0)
    """Seeds the weights and the training pairs."""
