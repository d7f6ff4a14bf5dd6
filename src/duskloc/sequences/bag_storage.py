"""One file of a bag: read by its index while that works, and otherwise searched from end to end."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import McapReader

from duskloc.sequences.salvage import mcap, ros1, sqlite
from duskloc.sequences.salvage.file import Channels, Entry

log = logging.getLogger(__name__)

Record = tuple[str, int, bytes]  # topic, time of recording, and the serialized message


class Storage:
    def __init__(self, file: Path, name: Path, useful_types: Collection[str], opened: ExitStack) -> None:
        """`name` is the file as the user knows it, before any unpacking."""
        self.is_ros1 = file.name.lower().endswith((".bag", ".bag.active"))
        is_sqlite = file.name.lower().endswith((".db3", ".db3.active"))
        self._file, self._name, self._useful_types = file, name, useful_types
        self._scan = (ros1 if self.is_ros1 else sqlite if is_sqlite else mcap).scan
        self._found: list[Entry] | None = None
        self.channels: Channels = {}
        self.counts: Counter[int] = Counter()  # by channel
        self.fault = ""
        try:
            self._index = _Sqlite(file) if is_sqlite else _Indexed(file, self.is_ros1, opened)
            self.channels, self.counts = self._index.channels, self._index.counts
        except Exception as error:  # a damaged file surfaces from SQLite, struct, zstd, lz4 or bz2, each in its way
            self._search(error)
        if self._found is None and not self._index.is_complete:
            self._search(None)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """In the order recorded."""
        wanted = {number: topic for number, (topic, _) in self.channels.items() if topic in topics}
        latest: dict[str, int] = {}
        if wanted and self._found is None:
            missing = sum(self.counts[number] for number in wanted)
            try:
                for number, recorded, data in self._index.records(wanted):
                    latest[wanted[number]], missing = recorded, missing - 1
                    yield wanted[number], recorded, data
                if missing <= 0:
                    return
                raise ValueError("its index lists more messages than it has")
            except Exception as error:
                self._search(error)
        for number, recorded, load in self._found or ():
            if number in wanted and recorded > latest.get(wanted[number], -1):
                yield wanted[number], recorded, load()

    def _search(self, error: Exception | None) -> None:
        if self._found is not None:
            return
        self._found, self.counts = [], Counter()
        for entry in self._scan(self._file, self.channels):
            self.counts[entry.channel] += 1
            if entry.channel not in self.channels or self.channels[entry.channel][1] in self._useful_types:
                self._found.append(entry)
        self._found.sort(key=lambda entry: entry.recorded)
        if error:
            self.fault = f"{self._name} is damaged or was cut short ({' '.join(str(error).split()).rstrip('.')})"
            log.warning("%s; reading the %d whole messages in it", self.fault, self.counts.total())


class _Indexed:
    """MCAP and ROS 1."""

    def __init__(self, file: Path, is_ros1: bool, opened: ExitStack) -> None:
        kind: Any = rosbag1.Reader if is_ros1 else McapReader
        self._reader = kind(file)
        self._reader.open()
        opened.callback(self._reader.close)
        self.channels = {each.id: (each.topic, each.msgtype) for each in self._reader.connections}
        self.counts = Counter({each.id: each.msgcount for each in self._reader.connections})
        self.is_complete = is_ros1 or any(chunk.channel_count for chunk in self._reader.chunks)  # `fastwrite` has none

    def records(self, channels: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
        connections = [each for each in self._reader.connections if each.id in channels]
        return ((each.id, recorded, data) for each, recorded, data in self._reader.messages(connections))


class _Sqlite:
    """Opened as immutable, so that nothing is written beside it."""

    is_complete = True

    def __init__(self, file: Path) -> None:
        self._uri = f"{file.absolute().as_uri()}?immutable=1"
        for journal in (file.with_name(f"{file.name}-{kind}") for kind in ("wal", "journal")):
            if journal.exists() and journal.stat().st_size:
                raise ValueError(f"{journal.name} was left beside it")
        ((size,),) = self._ask("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        if size != file.stat().st_size:
            raise ValueError("its last transaction is unfinished")
        self.channels = {number: (name, kind) for number, name, kind in self._ask("SELECT id, name, type FROM topics")}
        self.counts = Counter(dict(self._ask("SELECT topic_id, count(*) FROM messages GROUP BY topic_id")))

    def records(self, channels: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
        wanted = ", ".join(map(str, channels))
        return self._ask(f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({wanted}) ORDER BY 2, id")

    def _ask(self, query: str) -> Iterator[Any]:
        with closing(sqlite3.connect(self._uri, uri=True, check_same_thread=False)) as database:
            for row in database.execute(query):  # noqa: UP028, as `yield from` would close the cursor after its database
                yield row
