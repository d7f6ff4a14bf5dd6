"""The one reader of tables: TUM lists, EuRoC files and CSVs, as programs, people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from duskloc.errors import DusklocError
from duskloc.images import IMAGE_SUFFIXES
from duskloc.textfiles import read_text

_SEPARATORS = (";", "\t", "|", " ", ",")  # in order of preference: a comma may be a decimal mark
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d{1,3})?")
_COMMENT = re.compile(r'[\s"]*#(?!N/A|[A-Z/0]+[!?])')  # `#N/A` and `#DIV/0!` are a spreadsheet's errors
_UNITS = "m|cm|mm|ft|in|s|sec|ms|us|ns|rad|radians|deg|degrees|°"
_UNIT = re.compile(rf"(.*?)[\s_/(\[]+({_UNITS})[)\]]?")
_OTHER_UNIT = re.compile(r"(.*?)\s*[(\[](.*)[)\]]")
_SPACE_BEFORE_UNIT = re.compile(r" (?=[(\[])")
_NANOSECONDS = {"s": 10**9, "sec": 10**9, "seconds": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_LATEST_STAMP = 2**32 * 10**9  # ROS counts seconds in 32 bits


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]  # of the columns: lower case letters and digits only; empty without a header
    units: list[str]  # as given after a name: `x [cm]`, `yaw_deg`
    lines: list[int]  # the line of the file that each row is on
    rows: list[list[str]]

    def find(self, *names: str) -> int | None:
        """The column that has one of these names."""
        columns = [column for column, name in enumerate(self.names) if name in names]
        if len(columns) > 1:
            found = " and ".join(self.names[column] for column in columns)
            raise DusklocError(f"{self.path} has two columns for one value ({found}); remove or rename one")
        return columns[0] if columns else None

    def unit(self, column: int) -> str:
        return self.units[column] if column < len(self.units) else ""

    def texts(self, column: int) -> list[str]:
        for index, row in enumerate(self.rows):
            if column >= len(row) or not row[column]:
                raise self.error(index, f"{self._label(column)} is empty")
        return [row[column] for row in self.rows]

    def numbers(self, column: int) -> np.ndarray:
        values = np.array(self._decimals(column), float)
        if (huge := np.abs(values) > 1e9).any():
            raise self.error(int(huge.argmax()), f"{self._label(column)} is out of range")
        return values

    def stamps(self, column: int) -> list[int]:
        """Exact nanoseconds. With no unit in the header, a count too large for seconds is ms, µs or ns since 1970."""
        values = [Decimal(text) for text in self._decimals(column)]
        unit = self.unit(column) or ("s", "ms", "us", "ns")[sum(max(values) > 10**power for power in (11, 14, 17))]
        if unit not in _NANOSECONDS:
            raise DusklocError(f"{self.path}: unknown unit of time {unit!r}; use s, ms, us or ns")
        stamps = [round(value * _NANOSECONDS[unit]) for value in values]
        for index, stamp in enumerate(stamps):
            if not 0 <= stamp < _LATEST_STAMP:
                raise self.error(index, f"the stamp {values[index]} is out of range")
        return stamps

    def error(self, row: int, problem: str) -> DusklocError:
        return DusklocError(f"{self.path}, line {self.lines[row]}: {problem}")

    def _label(self, column: int) -> str:
        return self.names[column] if column < len(self.names) and self.names[column] else f"column {column + 1}"

    def _decimals(self, column: int) -> list[str]:
        """The column's numbers, with decimal points."""
        texts = self.texts(column)
        for index, text in enumerate(texts):
            if not _NUMBER.fullmatch(text):
                raise self.error(index, f"{self._label(column)} is {text[:40]!r}, which is not a plain number")
        with_comma = next((index for index, text in enumerate(texts) if "," in text), None)
        if with_comma is None:
            return texts
        if any("." in cell and _NUMBER.fullmatch(cell) for row in self.rows for cell in row):
            raise self.error(with_comma, f"{texts[with_comma]!r} has a comma where other numbers have a point")
        return [text.replace(",", ".") for text in texts]


def read_table(path: Path) -> Table:
    """Skips comments, blank rows and whatever stands above the header. The header may itself be a comment."""
    text = read_text(path).replace("\u2212", "-")
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')]
    body = [line for _, line in lines if not _is_comment(line)]
    if not body:
        raise DusklocError(f"{path} has no rows")
    samples = body[len(body) // 2], body[-1]
    try:
        separator = max(_SEPARATORS, key=lambda mark: sum(len(_numeric(_split(line, mark))) for line in samples))
        typical = max((_split(line, separator) for line in samples), key=lambda cells: len(_numeric(cells)))
        if not _numeric(typical):
            raise DusklocError(f"{path} has no rows of numbers; save it as UTF-8, with commas or spaces between values")
        rows = [(number, _split(line, separator)) for number, line in lines if not _is_comment(line)]
        first = next(number for number, cells in rows if _is_data(cells, typical))
        above = [line for number, line in lines if number < first]
        units = _split(above.pop(), separator) if len(above) > 1 and _is_units(_split(above[-1], separator)) else []
        header = _header(above, separator, len(typical))
    except csv.Error as error:
        raise DusklocError(f"{path} is not a table: {error}") from error
    data = [(number, cells) for number, cells in rows if number >= first and cells != header]
    headings = [_heading(cell, unit) for cell, unit in zip(header, units + [""] * len(header), strict=False)]
    return Table(
        path,
        names=[name for name, _ in headings],
        units=[unit for _, unit in headings],
        lines=[number for number, _ in data],
        rows=[cells for _, cells in data],
    )


def format_stamp(stamp: int) -> str:
    """Seconds, to the nanosecond."""
    return f"{stamp // 10**9}.{stamp % 10**9:09d}"


def _is_data(cells: list[str], typical: list[str]) -> bool:
    """Tells the first row of data, even a damaged one, from a title or a header."""
    numeric, expected = _numeric(cells), _numeric(typical)
    return (
        2 * len(numeric & expected) >= len(expected)
        or (0 in numeric and len(cells) == len(typical))
        or (len(cells) == len(typical) and any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells))
    )


def _header(lines: list[str], separator: str, width: int) -> list[str]:
    """Of the lines above the data, the last that comes closest to having a name for each column."""
    lines = [_SPACE_BEFORE_UNIT.sub("", line) for line in reversed(lines)]
    candidates = [_split(line, separator) for line in lines]
    candidates += [_split(line, mark) for line in lines if _is_comment(line) for mark in " ,"]  # may keep its own
    named = [cells for cells in candidates if not _numeric(cells)]
    return min(named, key=lambda cells: (len(cells) < width, abs(len(cells) - width)), default=[])


def _is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def _is_units(cells: list[str]) -> bool:
    """A second header row, such as `-, m, m, deg`."""
    return all(re.fullmatch(f"[(\\[]?(-|{_UNITS})?[)\\]]?", cell.lower()) for cell in cells)


def _split(line: str, separator: str) -> list[str]:
    line = line.lstrip("# " if _is_comment(line) else " ")
    if separator == " ":
        line = line.replace("\t", " ").strip()
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _numeric(cells: Iterable[str]) -> set[int]:
    return {column for column, cell in enumerate(cells) if _NUMBER.fullmatch(cell)}


def _heading(cell: str, unit_below: str) -> tuple[str, str]:
    """`Yaw (deg)` gives `yaw` and `deg`."""
    cell = cell.lower()
    match = _UNIT.fullmatch(cell) or _OTHER_UNIT.fullmatch(cell)
    name, unit = match.groups() if match else (cell, "")
    return re.sub(r"[\W_]", "", name), unit or unit_below.lower().strip("()[]-")
