"""ROS 1, as at https://wiki.ros.org/Bags/Format/2.0: records of a header and data, most of them inside chunks."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from duskloc.sequences.salvage.file import MALFORMED, Channels, Entry, File, sized

_MESSAGE, _CHUNK, _CONNECTION = b"\2", b"\5", b"\7"


def scan(path: Path, channels: Channels) -> Iterator[Entry]:
    file, position = File(path), len("#ROSBAG V2.0\n")
    file.drop_blank_end()
    with suppress(*MALFORMED):
        while position < file.size:
            header, start, end = _record(file.read(position, 4096), 0)
            if header[b"op"] == _CHUNK:
                end = end if end > start else file.size  # a chunk's size is filled in once it is full
                block = position + start, end - start, header[b"compression"]
                yield from _chunk(file, block, channels)
            position += end


def _chunk(file: File, block: tuple[int, int, bytes], channels: Channels) -> Iterator[Entry]:
    data, end = file.block(*block), 0
    with suppress(*MALFORMED):
        while end < len(data):
            header, start, end = _record(data, end)
            number = int.from_bytes(header[b"conn"], "little")
            if header[b"op"] == _CONNECTION:
                kind = _fields(data[start:end])[b"type"].decode()
                channels[number] = header[b"topic"].decode(), kind.replace("/", "/msg/")
            elif header[b"op"] == _MESSAGE and end <= len(data):
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                yield Entry(number, seconds * 10**9 + nanoseconds, partial(file.cut, block, start, end))


def _record(data: bytes, position: int) -> tuple[dict[bytes, bytes], int, int]:
    """Its header, and where its data starts and ends."""
    header = sized(data, position)
    start = position + len(header) + 8
    return _fields(header), start, start + struct.unpack_from("<I", data, start - 4)[0]


def _fields(header: bytes) -> dict[bytes, bytes]:
    fields, position = {}, 0
    while position < len(header):
        field = sized(header, position)
        name, fields[name] = field.split(b"=", 1)
        position += 4 + len(field)
    return fields
