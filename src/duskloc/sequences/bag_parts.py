"""Which files make up a bag. What is on the disk decides: `metadata.yaml` may be missing, stale or wrong."""

import bz2
import gzip
import logging
import lzma
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from duskloc.errors import DusklocError
from duskloc.files.textfiles import read_yaml
from duskloc.sequences.folders import natural_order
from duskloc.sequences.salvage.file import zstd

log = logging.getLogger(__name__)

_OPENERS: dict[str, Callable[..., Any]] = {
    ".zstd": zstd.open,
    ".zst": zstd.open,
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def find_parts(path: Path, files: list[Path]) -> list[Path]:
    """Those of the bag files at `path` that are one recording, in order."""
    by_name = {_unpacked_name(file): file for file in sorted(files, reverse=True)}  # the plain one, if both are there
    listed = _listed(path / "metadata.yaml")
    if missing := sorted(listed - by_name.keys()) if listed & by_name.keys() else []:
        log.warning("%s lacks %s, which its metadata.yaml lists", path, ", ".join(missing))
    numbers = {match[1] for name in by_name if (match := re.search(r"_(\d+)\.[a-zA-Z]", name))}
    if len(by_name) > max(len(numbers), 1):
        if not listed & by_name.keys():
            raise DusklocError(f"{path} holds several bags ({', '.join(sorted(by_name))}); name one")
        if others := sorted(by_name.keys() - listed):
            log.warning("%s also holds %s, which is not read", path, ", ".join(others))
        by_name = {name: file for name, file in by_name.items() if name in listed}
    return sorted(by_name.values(), key=natural_order)


def unpack(file: Path, folder: Path) -> Path:
    """The file itself, or as much of its content as is whole, in `folder`."""
    if (opener := _OPENERS.get(file.suffix.lower())) is None:
        return file
    with opener(file) as packed, (folder / file.stem).open("wb") as plain:
        while True:
            try:
                data = packed.read1(2**20)
            except Exception as error:  # each decompressor has its own
                log.warning("%s cannot be decompressed to its end: %s", file, error)
                break
            if not data:
                break
            try:
                plain.write(data)
            except OSError as error:
                raise DusklocError(f"cannot decompress {file} in {folder}: {error.strerror}; set TMPDIR") from error
    return folder / file.stem


def _unpacked_name(file: PurePath) -> str:
    return file.stem if file.suffix.lower() in _OPENERS else file.name


def _listed(metadata: Path) -> set[str]:
    with suppress(DusklocError, KeyError, TypeError):
        names = read_yaml(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
        return {_unpacked_name(PurePath(name)) for name in names}
    return set()
