"""Reads a map's folder, trusting none of it."""

import zlib
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from duskloc.config import Config, load_config
from duskloc.errors import DusklocError
from duskloc.images import check_size
from duskloc.maps.manifest import MANIFEST, damaged, portable, read_manifest
from duskloc.maps.survey import Survey

Record = TypeVar("Record")

QUICK_CHECK_BYTES = 96 * 2**20  # a larger file is checked by its size alone, unless asked: a large map opens at once


class MapReader:
    def __init__(self, folder: Path, verify: bool = False) -> None:
        """`verify` compares the checksums of the large files too."""
        if not folder.is_dir():
            raise DusklocError(f"there is no map folder {folder}; make one with `duskloc map build`")
        if not (folder / MANIFEST).exists():
            raise DusklocError(f"{folder} is not a map, as it has no {MANIFEST}; make one with `duskloc map build`")
        self._folder, self._verify = folder, verify
        self.manifest = read_manifest(self._plain_file(MANIFEST))

    def config(self) -> Config:
        try:
            return load_config("default", portable(self.manifest.settings))
        except DusklocError as error:
            raise damaged(self._folder / MANIFEST, str(error)) from error

    def survey(self) -> Survey:
        count, rigs = self.manifest.keyframes, self.manifest.rigs
        for rig in rigs:
            check_size(rig.width, rig.height)
        numbers = self.array("survey.rigs", np.int32, (count,))
        if numbers.min() < 0 or numbers.max() >= len(rigs):
            raise self.fault("survey.rigs.npy", "it names a rig that there is not")
        return Survey(
            self.array("survey.stamps", np.int64, (count,)),
            self.poses("survey.poses"),
            tuple(rigs[number] for number in numbers.tolist()),
            self._blobs("survey.images"),
            self._blobs("survey.depths"),
        )

    def poses(self, name: str) -> np.ndarray:
        poses = self.array(name, np.float64, (self.manifest.keyframes, 4, 4))
        if not np.isfinite(poses).all() or not np.allclose(np.linalg.det(poses[:, :3, :3]), 1, atol=0.01):
            raise self.fault(f"{name}.npy", "it holds what is not a pose")
        return poses

    def record(self, kind: type[Record], group: str) -> Record | None:
        """A dataclass of arrays that can `check` itself against the number of keyframes; None if the map has none."""
        names = (field.name for field in fields(kind))  # type: ignore[arg-type]
        arrays = {name: self.array(f"{group}.{name}") for name in names if f"{group}.{name}.npy" in self.manifest.parts}
        if not arrays:
            return None
        try:
            record: Any = kind(**arrays)
            record.check(self.manifest.keyframes)
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise damaged(self._folder / MANIFEST, f"{group}: {error}", rebuildable=True) from error
        return record

    def array(self, name: str, dtype: type | None = None, shape: tuple[int | None, ...] = ()) -> np.ndarray:
        """Memory-mapped and read-only. If `dtype` is given, so is the `shape`, with None for any length."""
        part = f"{name}.npy"
        try:
            array = np.asarray(np.lib.format.open_memmap(self._checked(part), mode="r"))  # which refuses pickles
        except (DusklocError, OSError):
            raise
        except Exception as error:  # a bad header raises anything from tokenize.TokenError to OverflowError
            raise self.fault(part, "it is not a plain array") from error
        fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
        if array.dtype.kind not in "biuf" or (dtype and not (array.dtype == dtype and fits and array.size)):
            raise self.fault(part, f"it holds {array.dtype} of shape {array.shape}")
        return array

    def fault(self, part: str, cause: str) -> DusklocError:
        name = self.manifest.file_name(part) if part in self.manifest.parts else MANIFEST
        return damaged(self._folder / name, cause, rebuildable=not part.startswith("survey."))

    def _blobs(self, name: str) -> "_Blobs":
        path = self._checked(f"{name}.bin")
        data = np.memmap(path, mode="r") if path.stat().st_size else np.zeros(0, np.uint8)
        return _Blobs(self.array(f"{name}.offsets", np.int64, (self.manifest.keyframes + 1,)), data)

    def _checked(self, part: str) -> Path:
        if not (expected := self.manifest.parts.get(part)):
            raise self.fault(part, f"it lists no {part}")
        if not (self._folder / self.manifest.file_name(part)).exists():
            raise self.fault(part, "it is missing")
        path = self._plain_file(self.manifest.file_name(part))
        if (size := path.stat().st_size) != expected.size:
            raise self.fault(part, f"it has {size:,} bytes, not {expected.size:,}")
        if (self._verify or size <= QUICK_CHECK_BYTES) and checksum(path) != expected.crc32:
            raise self.fault(part, "its checksum is wrong")
        return path

    def _plain_file(self, name: str) -> Path:
        path = self._folder / name
        if path.is_symlink() or not path.is_file():
            raise DusklocError(f"{path} is a link or a special file, which a map may not hold; copy it with `cp -rL`")
        return path


def checksum(path: Path) -> str:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}"


class _Blobs(Sequence[bytes]):
    def __init__(self, offsets: np.ndarray, data: np.ndarray) -> None:
        self._starts, self._ends, self._data = offsets[:-1], offsets[1:], data

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, number: Any) -> Any:
        return self._data[self._starts[number] : self._ends[number]].tobytes()
