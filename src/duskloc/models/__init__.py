"""Where each network's ONNX file is: inside the package, or fetched and exported into the user's cache."""

import logging
import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from platformdirs import user_cache_path

from duskloc.errors import DusklocError
from duskloc.files.outputs import Output

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parent.parent / "weights"


@dataclass(frozen=True)
class Model:
    purpose: str
    source: str = "ships with duskloc"
    exporter: str = ""  # `module:function` that writes the ONNX file to a path; none when it ships


MODELS = {
    "dusknet": Model("keypoints, descriptors and place"),
    "enhancer": Model("enhance.method transformer"),
    "vgg16": Model("preset paper", "timm/vgg16.tv_in1k", "duskloc.models.vgg16:export_timm"),
    "dinov2": Model("preset place", "facebook/dinov2-small", "duskloc.models.dinov2:export"),
}


def model_file(name: str) -> Path:
    """Where the model is, or would be once fetched."""
    if name not in MODELS:
        raise DusklocError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    cache = Path(os.environ.get("DUSKLOC_MODELS") or user_cache_path("duskloc") / "models")
    return (cache if MODELS[name].exporter else SHIPPED) / f"{name}.onnx"


def model_path(name: str) -> Path:
    """The model's file, fetched first if need be."""
    path = model_file(name)
    if MODELS[name].exporter and not path.exists():
        log.warning("fetching %s from %s, once", name, MODELS[name].source)
        export(MODELS[name].exporter, cached(name))
    return path


def export(exporter: str, output: Output, **options: str) -> None:
    module, function = exporter.split(":")
    try:
        with output.draft() as draft:
            getattr(import_module(module), function)(draft, **options)
    except ModuleNotFoundError as error:
        extra = "`keras` extra" if error.name in ("keras", "tensorflow") else f"Python package {error.name}"
        raise DusklocError(f"making {output.path.name} needs the {extra}: install it with pip") from error


def cached(name: str) -> Output:
    """Whatever has a model's name in the cache may be replaced: it may be a damaged copy."""
    return Output(model_file(name), lambda _: True)


def download(repository: str, filename: str = "model.safetensors") -> Path:
    """A file from the Hugging Face hub, through its own cache."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, filename))
    except Exception as error:  # its HTTP library, and so its exceptions, change with its version
        raise DusklocError(
            f"cannot download {repository} ({type(error).__name__}): run `duskloc models fetch` on a machine "
            "that is online, and copy the file that it names into the folder that `duskloc models list` names"
        ) from error
