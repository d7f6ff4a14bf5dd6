"""Arrays that stay on disk until their rows are asked for.

They are read, not memory-mapped: a mapped file that `cp` empties kills the process with SIGBUS at the next touch.
"""

import os
import weakref
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from duskloc.errors import DusklocError

CACHE_BYTES = 32 * 2**20  # of each array; one that is no larger is read whole
_PAGE_BITS = 8  # a page is 256 rows: landmarks that are seen together are stored together
_BLOCK = 2**20

Fill = Callable[[int, np.ndarray], None]  # writes the rows from this one on into the array


class PartFile:
    """An open file that gives only the bytes that its checksum stands for. It outlives the removal of its name."""

    def __init__(self, path: Path, crc32: str) -> None:
        self._path, self._crc32, self._descriptor = path, crc32, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._judged, self._is_sound = self._state(), True
        self.size = self._judged[0]

    def read_into(self, out: np.ndarray, offset: int) -> None:
        """After a write to the file, its checksum decides: a copy of the same map is as good once it is complete."""
        space = out.reshape(-1).view(np.uint8)
        starts = range(0, len(space), _BLOCK)
        count = sum(os.preadv(self._descriptor, [space[at : at + _BLOCK].data], offset + at) for at in starts)
        if (state := self._state()) != self._judged:
            self._is_sound = state[0] == self.size and self.is_intact()
            self._judged = state
            if self._is_sound:
                return self.read_into(out, offset)
        if count < len(space) or not self._is_sound:
            raise DusklocError(
                f"{self._path} was overwritten while the map was in use; open the map again when the copy has ended"
            )
        return None

    def is_intact(self) -> bool:
        return checksum(self._descriptor) == self._crc32

    def _state(self) -> tuple[int, int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def checksum(descriptor: int) -> str:
    crc = offset = 0
    while block := os.pread(descriptor, _BLOCK, offset):
        crc, offset = zlib.crc32(block, crc), offset + len(block)
    return f"{crc:08x}"


class PagedArray:
    """The rows of several sources, end to end. Read-only and thread-safe, with a cache of bounded size."""

    def __init__(self, dtype: np.dtype, row_shape: tuple[int, ...], lengths: list[int], fills: Sequence[Fill]) -> None:
        self.dtype, self.shape, self.lengths = dtype, (sum(lengths), *row_shape), lengths
        self.nbytes = dtype.itemsize * int(np.prod(self.shape))
        self._starts, self._fills, self._lock = np.cumsum([0, *lengths]), fills, Lock()
        self._cache = np.empty((0, *row_shape), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: Any) -> np.ndarray:
        """Of a slice, a row's number, an array of numbers, or a mask."""
        if not isinstance(rows, slice):
            rows = np.asarray(rows)
            return self.take(np.flatnonzero(rows) if rows.dtype == bool else rows)
        span = range(len(self))[rows]
        if span.step != 1:
            return self.take(np.arange(span.start, span.stop, span.step))
        return self._read(span.start, np.empty((len(span), *self.shape[1:]), self.dtype))

    def take(self, rows: Any, axis: int = 0) -> np.ndarray:
        assert axis == 0
        rows = np.asarray(rows, np.intp)
        if rows.size and (lowest := rows.min()) < 0:
            return self.take(np.where(rows < 0, rows + len(self), rows) if lowest >= -len(self) else len(self))
        if rows.size and rows.max() >= len(self):
            raise IndexError(f"there are only {len(self)} rows")
        pages = rows >> _PAGE_BITS
        with self._lock:
            if self._load(pages):
                return self._cache.take(rows + self._shifts.take(pages), 0)
        return np.concatenate([self.take(half) for half in np.array_split(rows.ravel(), 2)]).reshape(
            *rows.shape, *self.shape[1:]
        )

    def _load(self, pages: np.ndarray) -> bool:
        """Brings them into the cache, which starts afresh when it is full. False if they are too many for it."""
        if not len(self._cache):
            slots = max(1, (CACHE_BYTES * len(self) // max(self.nbytes, 1)) >> _PAGE_BITS)
            self._cache, self._used = np.empty((slots << _PAGE_BITS, *self.shape[1:]), self.dtype), 0
            self._is_cached = np.zeros((len(self) >> _PAGE_BITS) + 1, bool)
            self._shifts = np.zeros(len(self._is_cached), np.intp)  # from a page's rows to their rows in the cache
        if (is_cached := self._is_cached.take(pages)).all():
            return True
        missing = np.unique(pages[~is_cached])
        if self._used + (len(missing) << _PAGE_BITS) > len(self._cache):
            self._is_cached[:], self._used, missing = False, 0, np.unique(pages)
            if len(missing) << _PAGE_BITS > len(self._cache):
                return False
        for stretch in np.split(missing, np.flatnonzero(np.diff(missing) > 1) + 1):
            start, count = int(stretch[0]) << _PAGE_BITS, len(stretch) << _PAGE_BITS
            self._read(start, self._cache[self._used :][: min(count, len(self) - start)])
            self._is_cached[stretch], self._shifts[stretch] = True, self._used - start
            self._used += count
        return True

    def _read(self, start: int, out: np.ndarray) -> np.ndarray:
        source, done = int(self._starts.searchsorted(start, "right")) - 1, 0
        while done < len(out):
            first = start + done - int(self._starts[source])
            count = min(self.lengths[source] - first, len(out) - done)
            self._fills[source](first, out[done : done + count])
            source, done = source + 1, done + count
        return out


Table = np.ndarray | PagedArray
