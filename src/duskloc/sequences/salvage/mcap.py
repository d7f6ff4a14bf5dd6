"""MCAP, as at https://mcap.dev/spec: records of an opcode and a length, most of them inside chunks."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from duskloc.sequences.salvage.file import MALFORMED, Channels, Entry, File, sized

_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _LAST_OPCODE = 3, 4, 5, 6, 15
_CHUNK_START = re.compile(
    rb"\x06(?!\0{5}).{5}\0{3}(?!\0{16}).{21}\0{3}.{4}(\0{4}|\x03\0{3}lz4|\x04\0{3}zstd).{5}\0{3}", re.DOTALL
)


def scan(path: Path, channels: Channels) -> Iterator[Entry]:
    file, types = File(path), dict[int, str]()
    file.drop_blank_end()
    for block in _blocks(file):
        data, end = file.block(*block), 0
        with suppress(*MALFORMED):
            while (start := end + 9) <= len(data):
                opcode, length, number = struct.unpack_from("<BQH", data, end)
                if (end := start + length) > len(data):
                    break
                if opcode == _SCHEMA:
                    types[number] = sized(data, start + 2).decode()
                elif opcode == _CHANNEL:
                    (schema,) = struct.unpack_from("<H", data, start + 2)
                    channels[number] = sized(data, start + 4).decode(), types.get(schema, "")
                elif opcode == _MESSAGE:
                    (recorded,) = struct.unpack_from("<Q", data, start + 6)
                    yield Entry(number, recorded, partial(file.cut, block, start + 22, end))


def _blocks(file: File) -> Iterator[tuple[int, int, bytes]]:
    """The start, size and compression of each run of records: a chunk's, or one that stands alone."""
    position = 8
    while len(head := file.read(position, 64)) >= 9:
        opcode, length = struct.unpack_from("<BQ", head)
        end = position + 9 + length
        if opcode == _CHUNK and len(head) == 64 and len(compression := sized(head, 37)) <= 4:
            start, (checksum,) = position + 49 + len(compression), struct.unpack_from("<I", head, 33)
            block = start, max(end - start, 0), compression
            if not checksum or end > file.size or zlib.crc32(file.block(*block)) == checksum:
                yield block
        elif not 0 < opcode <= _LAST_OPCODE or end > file.size:
            end = file.find(_CHUNK_START, position + 1)
        elif opcode in (_SCHEMA, _CHANNEL, _MESSAGE):
            yield position, end - position, b""
        position = end
