"""The one reader of tables: TUM lists, EuRoC files and CSVs, as programs, people and spreadsheets save them."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from duskloc.errors import DusklocError
from duskloc.files.textfiles import read_text
from duskloc.sequences.layout import NUMBER, Layout, find_layout, is_comment, lines_of

LATEST_STAMP = 2**32 * 10**9  # ROS counts seconds in 32 bits
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_SUMMARY = re.compile(r"(grand |sub ?)?(totals?|sum|average|mean):?", re.IGNORECASE)  # a spreadsheet's last row


@dataclass(frozen=True)
class Table:
    """Keeps the text, and splits it anew for each question: cells as objects take fifteen times the room."""

    path: Path
    text: str
    layout: Layout

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and its cells, without comments, blank rows, repeats of the header and totals."""
        for number, line in lines_of(self.text):
            if number >= self.layout.first_line and not is_comment(line):
                try:
                    cells = self.layout.split(line)
                except csv.Error as error:
                    raise DusklocError(f"{self.path}, line {number}: {error}") from error
                if cells != self.layout.header and not _SUMMARY.fullmatch(next(filter(None, cells), "sum")):
                    yield number, cells

    def find(self, *names: str) -> int | None:
        """The column that has one of these names."""
        columns = [column for column, name in enumerate(self.layout.names) if name in names]
        if len(columns) > 1:
            found = " and ".join(self.layout.header[column] for column in columns)
            raise DusklocError(f"{self.path} has two columns for one value ({found}); remove or rename one")
        return columns[0] if columns else None

    def unit(self, column: int) -> str:
        return self.layout.units[column] if column < len(self.layout.units) else ""

    def require_unit(self, columns: list[int], others: Set[str], neighbours: Iterable[int] = ()) -> None:
        """Refuses a column with no unit if a remark or a neighbour names one of the `others`, which it may be in."""
        named = others & {*self.layout.loose_units, *map(self.unit, neighbours)}
        if named and (bare := [column for column in columns if not self.unit(column)]):
            name, unit = self._label(bare[0]), min(named)
            raise DusklocError(f"{self.path} speaks of {unit}, but {name} has no unit; give it one, as {name}_{unit}")

    def texts(self, column: int) -> list[str]:
        return [self._text(line, cells, column) for line, cells in self.rows()]

    def numbers(self, columns: list[int], whole_rows: bool = False) -> np.ndarray:
        """(N, columns). With `whole_rows`, no row may be shorter than the header, and none may ever be longer."""
        values, names = array("d"), self.layout.names
        for line, cells in self.rows():
            if len(cells) > len(names) or (whole_rows and len(cells) < len(names)):
                problem = f"{len(cells)} values under {len(names)} names ({' '.join(names)})"
                raise self._error(line, f"{problem}; is a comma a decimal mark, or the header missing?")
            values.extend([float(self._decimal(line, cells, column)) for column in columns])
        numbers = np.frombuffer(values).reshape(-1, len(columns))
        for row, column in np.argwhere((numbers > 1e9) | (numbers < -1e9))[:1]:
            raise self.error(row, f"{self._label(columns[column])} is out of range")
        return numbers

    def stamps(self, column: int) -> "array[int]":
        """Exact nanoseconds. With no unit in the header, the typical row decides it."""
        unit = self.unit(column) or unit_of_time(self._typical(column))
        if unit not in _NANOSECONDS:
            raise DusklocError(f"{self.path}: unknown unit of time {unit!r}; use s, ms, us or ns")
        self.require_unit([column], _NANOSECONDS.keys() - {unit, "s"})
        stamps = array("q")
        for line, cells in self.rows():
            if not 0 <= (stamp := nanoseconds(self._decimal(line, cells, column), unit)) < LATEST_STAMP:
                raise self._error(line, f"the stamp {cells[column]} is out of range")
            stamps.append(stamp)
        return stamps

    def error(self, row: int, problem: str) -> DusklocError:
        return self._error(next(islice(self.rows(), row, None))[0], problem)

    def _error(self, line: int, problem: str) -> DusklocError:
        return DusklocError(f"{self.path}, line {line}: {problem}")

    def _label(self, column: int) -> str:
        return "".join(self.layout.names[column : column + 1]) or f"column {column + 1}"

    def _typical(self, column: int) -> float:
        values = sorted(float(self._decimal(line, cells, column)) for line, cells in islice(self.rows(), 1000))
        return values[(len(values) - 1) // 2]

    def _text(self, line: int, cells: list[str], column: int) -> str:
        if column >= len(cells) or not cells[column]:
            raise self._error(line, f"{self._label(column)} is empty")
        return cells[column]

    def _decimal(self, line: int, cells: list[str], column: int) -> str:
        """A number's text, with a decimal point."""
        text = self._text(line, cells, column)
        if not NUMBER.fullmatch(text):
            raise self._error(line, f"{self._label(column)} is {text[:40]!r}, which is not a plain number")
        if "," in text and self._has_points:
            raise self._error(line, f"{text!r} has a comma where other numbers have a point")
        return text.replace(",", ".")

    @cached_property
    def _has_points(self) -> bool:
        return any("." in cell and NUMBER.fullmatch(cell) for _, cells in self.rows() for cell in cells)


def read_table(path: Path) -> Table:
    text = read_text(path).replace("\u2212", "-")
    try:
        layout = find_layout(text)
    except csv.Error as error:
        raise DusklocError(f"{path} is not a table: {error}") from error
    if layout is None or next((table := Table(path, text, layout)).rows(), None) is None:
        raise DusklocError(f"{path} has no rows of numbers; save it as UTF-8, with commas or spaces between values")
    return table


def unit_of_time(count: float) -> str:
    """A count too large for seconds is ms, µs or ns since 1970."""
    return list(_NANOSECONDS)[sum(count > 10**power for power in (11, 14, 17))]


def nanoseconds(count: str, unit: str) -> int:
    return round(Decimal(count) * _NANOSECONDS[unit])


def format_stamp(stamp: int) -> str:
    """Seconds, to the nanosecond."""
    return f"{Decimal(int(stamp)).scaleb(-9):.9f}"
