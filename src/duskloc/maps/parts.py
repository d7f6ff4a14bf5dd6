"""The files of a map's runs as arrays, each checked against the manifest."""

import io
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from duskloc.errors import DusklocError
from duskloc.maps.manifest import MANIFEST, Run, damaged
from duskloc.maps.paged import Fill, PagedArray, PartFile

QUICK_CHECK_BYTES = 96 * 2**20  # a larger part is checked by its size alone, unless asked: a large map opens at once
_LONGEST_HEADER = 4096

Source = tuple[np.dtype, tuple[int, ...], Fill]


class Parts:
    def __init__(self, folder: Path, runs: list[Run], verify: bool) -> None:
        self._folder, self._runs, self._verify = folder, runs, verify

    def table(
        self,
        name: str,
        dtype: type | None,
        row_shape: tuple[int | None, ...],
        lengths: list[int] | None = None,
        default: Callable[[int, int], float | np.ndarray] | None = None,
    ) -> PagedArray:
        """That part of all runs, end to end. None stands for any type, any size, and any number of rows in each run.

        A run may lack the part if there is a `default`, which gives its rows from one number up to another.
        """
        part, sources = f"{name}.npy", list[Source]()
        is_checked = self._is_checked(part)
        for number, run in enumerate(self._runs):
            if default and lengths and part not in run.parts:
                shape = (lengths[number], *(side or 0 for side in row_shape))
                sources.append((np.dtype(dtype), shape, _computed(default)))
                continue
            found, shape, _ = source = self._array(run, part, is_checked)
            wanted = (lengths and lengths[number], *(sources[0][1][1:] if sources else row_shape))
            fits = len(shape) == len(wanted) and all(n in (None, m) for n, m in zip(wanted, shape, strict=True))
            if not fits or found != (sources[0][0] if sources else dtype or found):
                raise self.fault(run, part, f"it holds {found} of shape {shape}")
            sources.append(source)
        dtypes, shapes, fills = zip(*sources, strict=True)
        return PagedArray(dtypes[0], shapes[0][1:], [shape[0] for shape in shapes], fills)

    def blob(self, name: str) -> PagedArray:
        part = f"{name}.bin"
        is_checked = self._is_checked(part)
        files = [self._open(run, part, is_checked) for run in self._runs]
        return PagedArray(np.dtype(np.uint8), (), [file.size for file in files], [_stored(f, 0, 1) for f in files])

    def offsets(self, name: str, lengths: list[int]) -> np.ndarray:
        """(K + 1,) into a part that has so many rows in each run."""
        stored = self.table(name, np.int64, (), [run.keyframes + 1 for run in self._runs])
        sizes = []
        for run, offsets, length in zip(self._runs, each_run(stored[:], stored), lengths, strict=True):
            sizes.append(np.diff(offsets))
            if offsets[0] != 0 or offsets[-1] != length or offsets.min() < 0 or sizes[-1].min() < 0:
                raise self.fault(run, f"{name}.npy", "its offsets overlap or leave gaps")
        return np.concatenate([[0], *sizes]).cumsum()

    def references(
        self, name: str, counts: list[int], lengths: list[int] | None = None
    ) -> tuple[np.ndarray, list[int]]:
        """Numbers below each run's count, renumbered over all runs; and how many each run has."""
        stored = self.table(name, np.int32, (), lengths)
        numbers, first = stored[:], 0
        for run, own, count in zip(self._runs, each_run(numbers, stored), counts, strict=True):
            if own.view(np.uint32).max(initial=0) >= max(count, not len(own)):
                raise self.fault(run, f"{name}.npy", "it names something that there is not")
            if first:
                own += first
            first += count
        return numbers, stored.lengths

    def fault(self, run: Run, part: str, cause: str) -> DusklocError:
        name = run.file_name(part) if part in run.parts else MANIFEST
        return damaged(self._folder / name, cause, rebuildable=not part.startswith("survey."))

    def _is_checked(self, part: str) -> bool:
        return self._verify or sum(run.parts[part].size for run in self._runs if part in run.parts) <= QUICK_CHECK_BYTES

    def _array(self, run: Run, part: str, is_checked: bool) -> Source:
        file = self._open(run, part, is_checked)
        file.read_into(start := np.empty(min(file.size, _LONGEST_HEADER), np.uint8), 0)
        header = io.BytesIO(start.data)
        try:
            np.lib.format.read_magic(header)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(header)
        except Exception as error:  # a bad header raises anything from tokenize.TokenError to OverflowError
            raise self.fault(run, part, "it is not a plain array") from error
        is_whole = header.tell() + dtype.itemsize * math.prod(shape) == file.size
        if dtype.kind not in "biuf" or is_fortran or not is_whole or min(shape, default=-1) < 0:
            raise self.fault(run, part, "it is not a plain array")
        return dtype, shape, _stored(file, header.tell(), dtype.itemsize * math.prod(shape[1:]))

    def _open(self, run: Run, part: str, is_checked: bool) -> PartFile:
        if not (expected := run.parts.get(part)):
            raise self.fault(run, part, f"it lists no {part}")
        if not (path := self._folder / run.file_name(part)).exists():
            raise self.fault(run, part, "it is missing")
        file = PartFile(plain_file(path), expected.crc32)
        if file.size != expected.size:
            raise self.fault(run, part, f"it has {file.size:,} bytes, not {expected.size:,}")
        if is_checked and not file.is_intact():
            raise self.fault(run, part, "its checksum is wrong")
        return file


def each_run(rows: np.ndarray, table: PagedArray) -> list[np.ndarray]:
    """Views of all the table's `rows`."""
    return np.split(rows, np.cumsum(table.lengths[:-1], dtype=int))


def plain_file(path: Path) -> Path:
    if path.is_symlink() or not path.is_file():
        raise DusklocError(f"{path} is a link or a special file, which a map may not hold; copy it with `cp -rL`")
    return path


def _stored(file: PartFile, start: int, row_bytes: int) -> Fill:
    return lambda first, out: file.read_into(out, start + first * row_bytes)


def _computed(rows: Callable[[int, int], float | np.ndarray]) -> Fill:
    return lambda first, out: np.copyto(out, rows(first, first + len(out)), casting="unsafe")
