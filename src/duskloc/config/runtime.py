from typing import Literal

from pydantic import Field

from duskloc.config.section import Section


class RuntimeConfig(Section):
    device: Literal["auto", "cpu", "cuda", "tensorrt"] = "auto"
    """Where networks run. `auto` takes CUDA when it works, and says what it chose."""
    threads: int = Field(1, ge=1, le=256)
    """One budget for the thread pools of ONNX Runtime, FAISS, OpenCV and BLAS."""
    half_precision: bool = True
    """Compute in float16 on a GPU. The CPU is not affected."""
