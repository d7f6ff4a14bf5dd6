"""What the formats share."""

import bz2
import os
import re
import struct
import sys
import weakref
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from lz4.frame import LZ4FrameDecompressor

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DECOMPRESSORS: dict[bytes, Any] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}
MALFORMED = (struct.error, LookupError, ValueError, TypeError)
_WINDOW = 2**20  # bytes searched at a time


class Entry(NamedTuple):
    channel: int
    recorded: int
    load: Callable[[], bytes]


Channels = dict[int, tuple[str, str]]  # topic and type
Scan = Callable[[Path, Channels], Iterator[Entry]]  # fills in the channels as it meets them


class File:
    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self.size = os.fstat(self._descriptor).st_size
        self.block = lru_cache(maxsize=4)(self._block)

    def read(self, start: int, count: int) -> bytes:
        return os.pread(self._descriptor, min(count, self.size - start), start) if start < self.size else b""

    def drop_blank_end(self) -> None:
        """A file system may have made room for data that never came."""
        while (tail := self.read(start := max(self.size - _WINDOW, 0), _WINDOW)).endswith(b"\0"):
            self.size = start + len(tail.rstrip(b"\0"))

    def find(self, pattern: re.Pattern[bytes], start: int) -> int:
        """Where the next match begins, or else the end."""
        for window in range(start, self.size, _WINDOW):
            if match := pattern.search(self.read(window, _WINDOW + 256)):
                return window + match.start()
        return self.size

    def cut(self, block: tuple[int, int, bytes], start: int, end: int) -> bytes:
        return self.block(*block)[start:end]

    def _block(self, start: int, count: int, compression: bytes) -> bytes:
        """As much of a chunk as can be unpacked."""
        if compression not in _DECOMPRESSORS:
            return self.read(start, count)
        try:
            return _DECOMPRESSORS[compression]().decompress(self.read(start, count))
        except (zstd.ZstdError, RuntimeError, OSError):
            return b""


def sized(data: bytes, start: int) -> bytes:
    """Bytes that follow their own count, as MCAP and ROS 1 both have them."""
    (count,) = struct.unpack_from("<I", data, start)
    return data[start + 4 : start + 4 + count]
