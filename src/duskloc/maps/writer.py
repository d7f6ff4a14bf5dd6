"""Writes a map so that a kill or a full disk at any moment leaves the old one whole.

A file is named after its checksum, so the new files stand beside the old. One rename of the manifest then makes them
the map, and only after that are those removed that neither it nor its undo copy lists.
"""

import errno
import fcntl
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from itertools import count
from pathlib import Path

import numpy as np

from duskloc.errors import DusklocError
from duskloc.files.outputs import Inputs
from duskloc.maps.manifest import (
    FORMAT,
    MANIFEST,
    MAX_MANIFEST_BYTES,
    MAX_PART_BYTES,
    PART_FILE,
    PLAIN_NAME,
    RUNS,
    Manifest,
    Part,
    Run,
    read_manifest,
)
from duskloc.maps.map import Map
from duskloc.maps.paged import Table, checksum
from duskloc.maps.spool import spool_file
from duskloc.maps.verdicts import VERDICTS

NO_INPUTS = Inputs()
SCRATCH = ".building"
_STAGED = f"{SCRATCH}/staged"
_IN_FLUX = f"{SCRATCH}/in-flux"  # lists the files in `runs` that a commit brings or takes away
_RUN_FILE = re.compile(f"{RUNS}/{PLAIN_NAME.pattern}/{PLAIN_NAME.pattern}")
_ROWS_A_WRITE = 2**16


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
        _clear_unlisted(folder)
        try:
            with _staging(folder / _STAGED):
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


def stage_run(map_: Map | None, run: Run, folder: Path) -> Run:
    """Writes all of `map_` as this run, for the next `commit` in a folder that has been claimed."""
    parts = {name: part for name, part in run.parts.items() if name.startswith(VERDICTS)}
    if not map_:
        return run.model_copy(update={"keyframes": 0, "rigs": [], "parts": parts})
    survey, staged = map_.survey, folder / _STAGED
    rigs = {rig: number for number, rig in enumerate(dict.fromkeys(survey.rigs))}
    run = run.model_copy(update={"keyframes": len(map_), "rigs": list(rigs), "parts": parts})
    arrays: dict[str, Table] = {
        "survey.stamps": np.asarray(survey.stamps, np.int64),
        "survey.rigs": np.array([rigs[rig] for rig in survey.rigs], np.int32),
        "survey.solved": np.asarray(map_.map_from_cameras, np.float64),
        "places": np.asanyarray(map_.places, np.float32),
    }
    recorded = survey.map_from_cameras, survey.odom_from_cameras, survey.base_from_cameras
    for name, poses in zip(("survey.poses", "survey.odometry", "survey.mountings"), recorded, strict=True):
        if not np.isnan(poses).all():
            arrays[name] = np.asarray(poses, np.float64)
    for name, blobs in ("survey.images", survey.images), ("survey.depths", survey.depths):
        arrays[f"{name}.offsets"] = _write_blobs(staged / f"{name}.bin", blobs)
        _name_by_content(run, staged / f"{name}.bin")
    for group, record in ("landmarks", map_.landmarks), ("appearance", map_.appearance):
        if record is not None:
            arrays |= {f"{group}.{field.name}": getattr(record, field.name) for field in fields(record)}
    return stage_arrays(arrays, run, folder)


def stage_arrays(arrays: dict[str, Table], run: Run, folder: Path) -> Run:
    """The run with these parts in place of its own."""
    run = run.model_copy(update={"parts": dict(run.parts)})
    for name, array in arrays.items():
        _write_array(path := folder / _STAGED / f"{name}.npy", array)
        _name_by_content(run, path)
    return run


def stage_files(write: Callable[[Path], object], run: Run, folder: Path) -> Run:
    """The run with the files that `write` leaves in an empty folder, which becomes `runs/NAME`."""
    (own := folder / _STAGED / RUNS / run.name).mkdir(parents=True)
    write(own)
    return run.model_copy(update={"files": sorted(path.name for path in own.iterdir())})


def free_name(wanted: str, folder: Path, taken: Iterable[str], inputs: Inputs) -> str:
    """For a new run: plain, and neither `taken` nor that of a folder that holds `inputs` or is not the map's."""
    stem = re.sub(r"^\W+|[^\w.-]+", "_", wanted)[:50] or "run"
    listed = _paths_listed(folder)
    own = {path.parent.name for path in listed} - {path.parent.name for path in listed if folder / path in inputs}
    barred = {*taken, *(path.name for path in folder.glob(f"{RUNS}/*") if path.name not in own)}
    return next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in barred)


def commit(manifest: Manifest, folder: Path, inputs: Inputs = NO_INPUTS) -> None:
    """Makes this, with all that has been staged, the map in a claimed folder. It deletes none of the `inputs`."""
    staged, listed = folder / _STAGED, {path for version in manifest.versions() for path in version.paths()}
    stale = {path for path in _paths_listed(folder) - listed if folder / path not in inputs}
    text = manifest.model_copy(update={"format": FORMAT}).model_dump_json(indent=1)
    if len(content := f"{text}\n".encode()) > MAX_MANIFEST_BYTES:
        raise DusklocError(f"the manifest would pass the limit of {MAX_MANIFEST_BYTES >> 20} MiB; remove old runs")
    (staged / MANIFEST).write_bytes(content)
    _sync(staged / MANIFEST)
    new = sorted(path for path in listed if (staged / path).exists())
    rivals = {path for path in new if path.parts[0] == RUNS and (folder / path).exists()}  # of the old map's files
    (folder / _IN_FLUX).write_text("\n".join(map(str, stale | set(new) - rivals)), encoding="utf-8")
    for path in new:
        _sync(staged / path)
        if path not in rivals:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (staged / path).replace(folder / path)
    _sync(folder)
    (staged / MANIFEST).replace(folder / MANIFEST)
    _sync(folder)
    for path in rivals:
        (staged / path).replace(folder / path)
    for file in folder.iterdir():
        if PART_FILE.fullmatch(file.name) and Path(file.name) not in listed:
            file.unlink()
    _clear_unlisted(folder)


def _clear_unlisted(folder: Path) -> None:
    """Of the files in `runs` that the last commit touched, whether it ended or was cut short."""
    if not (folder / _IN_FLUX).is_file():
        return
    names = (folder / _IN_FLUX).read_text(encoding="utf-8", errors="replace").splitlines()
    for path in {Path(name) for name in names if _RUN_FILE.fullmatch(name)} - _paths_listed(folder):
        (folder / path).unlink(missing_ok=True)
        with suppress(OSError):
            (folder / path).parent.rmdir()
    (folder / _IN_FLUX).unlink()


def _paths_listed(folder: Path) -> set[Path]:
    with suppress(DusklocError, FileNotFoundError):  # no map, or a damaged one, is being replaced
        return {path for version in read_manifest(folder / MANIFEST).versions() for path in version.paths()}
    return set()


@contextmanager
def _staging(staged: Path) -> Iterator[None]:
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir()
    try:
        yield
    finally:
        shutil.rmtree(staged)


def _write_array(path: Path, array: Table) -> None:
    """As `np.save` does, whose error on a full disk does not say that the disk is full."""
    with path.open("wb") as file:
        header = {"descr": np.lib.format.dtype_to_descr(array.dtype), "fortran_order": False, "shape": array.shape}
        np.lib.format.write_array_header_1_0(file, header)
        if spooled := spool_file(array):
            with spooled.open("rb") as source:
                shutil.copyfileobj(source, file)
        else:
            file.writelines(array[at : at + _ROWS_A_WRITE].tobytes() for at in range(0, len(array), _ROWS_A_WRITE))


def _write_blobs(path: Path, blobs: Iterable[bytes]) -> np.ndarray:
    """End to end. Returns their (N + 1,) offsets."""
    with path.open("wb") as file:
        return np.cumsum([0, *map(file.write, blobs)], dtype=np.int64)


def _name_by_content(run: Run, path: Path) -> None:
    """Lists the file, which has its part's name, in the run."""
    if (size := path.stat().st_size) > MAX_PART_BYTES:
        raise DusklocError(f"the map's {path.name} is past the limit of {MAX_PART_BYTES >> 30} GiB; split the survey")
    with path.open("rb") as file:
        run.parts[path.name] = Part(size=size, crc32=checksum(file.fileno()))
    path.replace(path.with_name(run.file_name(path.name)))


def _require_free(folder: Path, overwrite: bool) -> None:
    if (folder / MANIFEST).exists():
        if not overwrite:
            raise DusklocError(f"{folder} is a map already; extend it with `duskloc map add`, or pass --overwrite")
        return
    names = {path.name for path in folder.iterdir()}
    if SCRATCH in names:  # a first build was cut short
        names = {name for name in names if name not in (SCRATCH, RUNS) and not PART_FILE.fullmatch(name)}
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
