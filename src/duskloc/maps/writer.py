"""Writes a map so that a kill or a full disk at any moment leaves the old one whole.

A file is named after its checksum, so the new files stand beside the old. One rename of the manifest then makes them
the map, and only after that are the old ones removed.
"""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path

import numpy as np

from duskloc.errors import DusklocError
from duskloc.maps.manifest import MANIFEST, MAX_PART_BYTES, PART_FILE, Manifest, Part, settings_of
from duskloc.maps.map import Map
from duskloc.maps.reader import checksum
from duskloc.maps.spool import spool_file

SCRATCH = ".building"


@contextmanager
def claim(folder: Path, overwrite: bool) -> Iterator[Path]:
    """The sole right to write a map in `folder`. Gives a scratch folder, which outlives an interruption."""
    if folder.exists() and not folder.is_dir():
        raise DusklocError(f"{folder} is a file, and a map is a folder; choose another name")
    is_new, scratch = not folder.exists(), folder / SCRATCH
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        _require_free(folder, overwrite)
        if scratch.is_symlink():
            scratch.unlink()
        is_resumed = scratch.exists()
        scratch.mkdir(exist_ok=True)
        try:
            yield scratch
        except DusklocError:  # running it again would fail again, so only an earlier run's work is worth keeping
            if not is_resumed:
                shutil.rmtree(folder if is_new else scratch)
            raise
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise DusklocError(
                f"cannot write {folder}: {error.strerror}; make room and run the same command again, which resumes"
            ) from error
        shutil.rmtree(scratch)


def commit(map_: Map, folder: Path) -> None:
    """Makes this the map in a folder that has been claimed."""
    staged = folder / SCRATCH / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir()
    try:
        manifest = _stage(map_, staged)
        for part in manifest.parts:
            (staged / part).replace(folder / manifest.file_name(part))
        _sync(folder)
        (staged / MANIFEST).replace(folder / MANIFEST)
        _sync(folder)
    finally:
        shutil.rmtree(staged)
    current = {manifest.file_name(part) for part in manifest.parts}
    for path in folder.iterdir():
        if PART_FILE.fullmatch(path.name) and path.name not in current:
            path.unlink()


def _stage(map_: Map, staged: Path) -> Manifest:
    survey = map_.survey
    rigs = {rig: number for number, rig in enumerate(dict.fromkeys(survey.rigs))}
    arrays: dict[str, np.ndarray] = {
        "survey.stamps": np.asarray(survey.stamps, np.int64),
        "survey.poses": np.asarray(survey.map_from_cameras, np.float64),
        "survey.rigs": np.array([rigs[rig] for rig in survey.rigs], np.int32),
        "survey.images.offsets": _write_blobs(staged / "survey.images.bin", survey.images),
        "survey.depths.offsets": _write_blobs(staged / "survey.depths.bin", survey.depths),
        "poses": np.asarray(map_.map_from_cameras, np.float64),
        "places": np.asanyarray(map_.places, np.float32),
    }
    for group, record in (("landmarks", map_.landmarks), ("appearance", map_.appearance)):
        if record is not None:
            arrays |= {f"{group}.{field.name}": getattr(record, field.name) for field in fields(record)}
    for name, array in arrays.items():
        _write_array(staged / f"{name}.npy", array)
    manifest = Manifest(
        keyframes=len(map_),
        extractor=map_.extractor,
        settings=settings_of(map_.config),
        rigs=list(rigs),
        parts={path.name: _describe(path) for path in sorted(staged.iterdir())},
    )
    (staged / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
    for path in staged.iterdir():
        _sync(path)
    return manifest


def _write_array(path: Path, array: np.ndarray) -> None:
    """As `np.save` does, whose error on a full disk does not say that the disk is full."""
    array = np.require(array, requirements="C")
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        if spooled := spool_file(array):
            with spooled.open("rb") as source:
                shutil.copyfileobj(source, file)
        else:
            file.write(array.reshape(-1).data)


def _write_blobs(path: Path, blobs: Iterable[bytes]) -> np.ndarray:
    """End to end. Returns their (N + 1,) offsets."""
    with path.open("wb") as file:
        return np.cumsum([0, *map(file.write, blobs)], dtype=np.int64)


def _describe(path: Path) -> Part:
    if (size := path.stat().st_size) > MAX_PART_BYTES:
        raise DusklocError(f"the map's {path.name} is past the limit of {MAX_PART_BYTES >> 30} GiB; split the survey")
    return Part(size=size, crc32=checksum(path))


def _require_free(folder: Path, overwrite: bool) -> None:
    if (folder / MANIFEST).exists():
        if not overwrite:
            raise DusklocError(f"{folder} is a map already; extend it with `duskloc map add`, or pass --overwrite")
        return
    names = {path.name for path in folder.iterdir()}
    if SCRATCH in names:  # a first build was cut short
        names = {name for name in names if name != SCRATCH and not PART_FILE.fullmatch(name)}
    if names:
        raise DusklocError(f"{folder} is not a map and is not empty, so it is left alone; choose another folder")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The kernel drops the lock when the process ends, however it ends."""
    with ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise DusklocError(f"another duskloc is writing {folder}; wait for it to end") from error
        yield


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
