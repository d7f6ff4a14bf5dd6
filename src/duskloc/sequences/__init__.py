"""Recordings of every form, read as one stream of samples."""

import logging
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError, as_path, require_type
from duskloc.sequences.colmap import find_models, open_colmap
from duskloc.sequences.folders import image_files, open_euroc, open_images, open_survey, open_tum
from duskloc.sequences.sequence import Sequence
from duskloc.sequences.video import open_video
from duskloc.sequences.write import write_tum

__all__ = ["Sequence", "open_sequence", "write_bag", "write_tum"]

log = logging.getLogger(__name__)

_BAG_SUFFIXES = tuple(
    map("".join, product((".bag", ".mcap", ".db3"), ("", ".active", ".zstd", ".zst", ".gz", ".bz2", ".xz")))
)
_TABLE_SUFFIXES = (".csv", ".tsv")
_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm")


def open_sequence(
    path: Path | str, config: SourceConfig | None = None, truth: bool = False, depth: bool = True
) -> Sequence:
    """Poses in the map are read only with `truth`. Depth comes with them, unless `depth` is False."""
    require_type(config, SourceConfig | None, "the source section of a Config: config.source")
    path, depth = as_path(path), truth and depth
    if not path.exists():
        raise DusklocError(f"{path} does not exist")
    return replace(_open(path, config or SourceConfig(), truth, depth), with_depth=depth)


def __getattr__(name: str) -> Any:
    """The bag library takes a while to load, and folders do not need it."""
    if name != "write_bag":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from duskloc.sequences.bag_writer import write_bag

    return write_bag


def _open(path: Path, config: SourceConfig, truth: bool, depth: bool) -> Sequence:
    if path.name in ("rgb.txt", "metadata.yaml"):
        path = path.parent
    if not (path / "rgb.txt").exists() and (parts := _files(path, _BAG_SUFFIXES)):
        from duskloc.sequences.bag import open_bag
        from duskloc.sequences.bag_file import BagFile

        return open_bag(BagFile(path, parts), config, truth, depth)
    if topics := [name for name, value in config if name.endswith("_topic") and value]:
        log.warning("%s is not a bag, so source.%s has no effect", path, topics[0])
    if (path / "rgb.txt").exists():
        return open_tum(path, config, truth)
    for folder in path, path / "mav0":
        if (folder / (config.camera or "cam0") / "data.csv").exists():
            return open_euroc(folder, config, truth)
    if models := find_models(path):
        return open_colmap(path, models, config, truth)
    has_images = bool(image_files(path) or image_files(path / "images"))
    if not has_images and (videos := _files(path, _VIDEO_SUFFIXES)):
        return open_video(_only(videos), config, truth)
    if tables := _files(path, (*_TABLE_SUFFIXES, ".txt") if path.is_file() else _TABLE_SUFFIXES):
        return open_survey(_only(tables), config, truth)
    if path.is_file():
        raise DusklocError(f"{path} is not a recording: give a bag, a video, a CSV or a folder")
    return open_images(path, config, truth)


def _files(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The file itself or the folder's files, with one of these suffixes."""
    files = path.glob("[!.]*") if path.is_dir() else [path]
    return sorted(file for file in files if file.name.lower().endswith(suffixes) and file.is_file())


def _only(files: list[Path]) -> Path:
    if len(files) > 1:
        raise DusklocError(f"{files[0].parent} holds {', '.join(file.name for file in files)}; name the one to read")
    return files[0]
