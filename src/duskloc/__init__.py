"""Where a robot is indoors, from one camera, in the dark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from duskloc.process.startup import switch_off_telemetry

if TYPE_CHECKING:
    from duskloc.camera import Camera
    from duskloc.config import Config, load_config
    from duskloc.errors import DusklocError
    from duskloc.maps import Map
    from duskloc.pipeline import Pipeline
    from duskloc.sequences import open_sequence
    from duskloc.types import Estimate, Features, Fix, Frame, Refusal, State

__all__ = [
    "Camera",
    "Config",
    "DusklocError",
    "Estimate",
    "Features",
    "Fix",
    "Frame",
    "Map",
    "Pipeline",
    "Refusal",
    "State",
    "load_config",
    "open_sequence",
]
_MODULES = ("errors", "config", "camera", "types", "maps", "sequences", "pipeline")

switch_off_telemetry()


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `duskloc --help` does not wait for OpenCV and ONNX Runtime."""
    if name not in __all__:
        raise AttributeError(f"module 'duskloc' has no attribute {name!r}")
    modules = (import_module(f"duskloc.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
