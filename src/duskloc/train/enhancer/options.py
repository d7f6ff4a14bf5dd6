"""The options of `duskloc train enhancer`. Imports no torch, so that `--help` is quick."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from duskloc.config.section import Section


class Architecture(Section):
    """The paper's size is that of a default Restormer: width 48, blocks 4 6 6 8, side 256."""

    width: int = Field(12, ge=2, le=256)
    """Channels of the finest level; each coarser level has twice the channels and heads."""
    blocks: tuple[PositiveInt, ...] = Field((1, 1, 1), min_length=1, max_length=5)
    """Transformer blocks at each level, finest first."""
    side: int = Field(32, ge=16, le=1024, multiple_of=16)
    """Side of the thumbnail that the curves are predicted on."""
    iterations: int = Field(6, ge=2, le=16)
    """Applications of the curve. Each can double a dark pixel."""
    shared_matrix: bool = False
    """One parameter matrix for all iterations, in place of one each."""
    gate: Literal["hardswish", "gelu", "relu"] = "hardswish"
    """The activation that gates the feed-forward blocks."""


class LossWeights(Section):
    spatial: float = Field(80.0, ge=0)
    """Keeps the differences between neighbouring regions (Eq. 8)."""
    exposure: float = Field(1.0, ge=0)
    """Brings each region to its exposure (Eq. 9)."""
    colour: float = Field(0.2, ge=0)
    """Brings the channels' means together (Eq. 10)."""
    smoothness: float = Field(1.0, ge=0)
    """Keeps the curve parameters smooth (Eq. 11)."""
    variation: float = Field(0.02, ge=0)
    """Total variation of the image (Eq. 12)."""
    reading: Literal["adaptive", "printed"] = "adaptive"
    """`printed` pulls every region to 0.6 and keeps the dark image's contrast; `adaptive` scales both to the scene."""


class EnhancerTraining(Section):
    folder: Path
    """Images, at any depth of subfolders. They need no pairs and no labels."""
    out: Path = Path("runs/enhancer")
    """Where the checkpoint and enhancer.onnx go. A run that finds its checkpoint there resumes."""
    steps: int = Field(6000, ge=1)
    """Batches in all."""
    batch: int = Field(8, ge=1, le=1024)
    """Scenes in a batch."""
    rate: float = Field(0.004, gt=0, le=1)
    """The peak learning rate. The paper's size needs the paper's 0.0001."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU when there is one."""
    threads: int = Field(1, ge=1, le=256)
    """CPU threads."""
    seed: int = Field(0, ge=0)
    """Of the first weights and of every batch."""
    network: Architecture = Architecture()
    loss: LossWeights = LossWeights()
