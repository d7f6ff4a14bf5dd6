"""SQLite, as at https://sqlite.org/fileformat2.html. Rows lie in leaf pages, which need none of the tree above them."""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from duskloc.sequences.salvage.file import MALFORMED, Channels, Entry, File

_TABLE_LEAF = b"\x0d"


def scan(path: Path, channels: Channels) -> Iterator[Entry]:
    with suppress(*MALFORMED):
        database, seen = _Database(path), set[int]()
        for number in range(2, database.last_page + 1):
            with suppress(*MALFORMED):
                for key, load in database.rows(number):
                    match _columns(load(whole=False)):
                        case [None, int(channel), int(recorded), bytes()] if key not in seen and load():
                            seen.add(key)
                            yield Entry(channel, recorded, partial(_last_column, load))
                        case [None, str(topic), str(kind), str(), *_] if "/" in kind:
                            channels[key] = topic, kind


class _Database:
    """Its pages, or their newer versions where a write-ahead log has some."""

    def __init__(self, path: Path) -> None:
        file, log = File(path), path.with_name(f"{path.name}-wal")
        size, reserved = struct.unpack(">H2xB", file.read(16, 5))
        self._size = 2**16 if size == 1 else size
        if self._size < 512:
            raise ValueError("no page size")
        self._file, self._usable, self._logged = file, self._size - reserved, {}
        if log.is_file():
            self._log = File(log)
            for start in range(32, self._log.size - 23 - self._size, 24 + self._size):
                if self._log.read(start + 8, 8) == self._log.read(16, 8):  # by its salt, of this pass over the log
                    self._logged[int.from_bytes(self._log.read(start, 4), "big")] = start + 24
        self.last_page = min(max([file.size // self._size, *self._logged]), file.size // self._size + len(self._logged))

    def rows(self, number: int) -> Iterator[tuple[int, Callable[..., bytes]]]:
        """The key of each row in a page, and a function that reads the row."""
        page = self._page(number)
        if page.startswith(_TABLE_LEAF):
            for cell in struct.unpack_from(f">{int.from_bytes(page[3:5], 'big')}H", page, 8):
                length, start = _varint(page, cell)
                key, start = _varint(page, start)
                yield key, partial(self._payload, number, start, length)

    def _payload(self, number: int, start: int, length: int, whole: bool = True) -> bytes:
        """A long row goes on in a chain of pages. Empty if the chain is broken."""
        most, least = self._usable - 35, (self._usable - 12) * 32 // 255 - 23
        spilled = least + (length - least) % (self._usable - 4)
        local = length if length <= most else spilled if spilled <= most else least
        page = self._page(number)
        payload, link = bytearray(page[start : start + local]), page[start + local : start + local + 4]
        while whole and len(payload) < min(length, self.last_page * self._size):
            if not (page := self._page(int.from_bytes(link, "big"))):
                return b""
            payload += page[4 : self._usable]
            link = page[:4]
        return bytes(payload[:length])

    def _page(self, number: int) -> bytes:
        if number in self._logged:
            return self._log.read(self._logged[number], self._size)
        page = self._file.read((number - 1) * self._size, self._size) if number else b""
        return page if len(page) == self._size else b""


def _columns(row: bytes) -> list[Any]:
    header_size, position = _varint(row, 0)
    values, start = list[Any](), header_size
    while position < header_size:
        kind, position = _varint(row, position)
        size = (kind - 12) // 2 if kind >= 12 else (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)[kind]
        value, start = row[start : start + size], start + size
        if kind >= 12:
            values.append(value.decode(errors="replace") if kind % 2 else value)
        else:
            values.append({0: None, 8: 0, 9: 1}.get(kind, int.from_bytes(value, "big", signed=True)))
    return values


def _last_column(load: Callable[[], bytes]) -> bytes:
    return _columns(load())[-1]


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """The number, and where it ends. No row's size or key needs the ninth byte."""
    value = 0
    for end, byte in enumerate(data[position : position + 8], position + 1):
        value = value << 7 | byte & 127
        if byte < 128:
            return value, end
    raise ValueError("no number")
