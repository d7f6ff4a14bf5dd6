"""How a table's text is laid out: what separates its cells, where its rows begin, and what its header says."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from duskloc.files.images import IMAGE_SUFFIXES

NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
_MARKS = "\t;|,"  # in order of preference: a comma may be a decimal mark
_LINES_SEARCHED = 1000
_QUOTED_CELL = rf'(?<![^\n{_MARKS}])"(?:[^"]|"")*"(?![^\n{_MARKS}])'  # which may hold a line break
_LINE = re.compile(rf'(?:[^\n"]+|{_QUOTED_CELL}|")*\n?')
_COMMENT = re.compile(r'[\s"]*#(?!N/A|[A-Z/0]+[!?])')  # `#N/A` and `#DIV/0!` are a spreadsheet's errors
_SPACED_NUMBERS = re.compile(rf"{NUMBER.pattern}(?:\s+{NUMBER.pattern})+")
_SPACED_HEADING = re.compile(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?')  # `x (cm)` is one
_COLUMN_NAME = re.compile(
    r"[tpq]?[wxyz]|t|time|(time)?stamp|image|file(name)?|roll|pitch|yaw|pos(ition)?|orientation|quat(ernion)?"
)
_PROSE = {"the", "of", "by", "in", "is", "are", "was", "for", "from", "with", "and", "to", "on", "at"}
_UNITS = {  # each with its spellings
    "m": "m|met(?:er|re)s?",
    "cm": "cm|centimet(?:er|re)s?",
    "mm": "mm|millimet(?:er|re)s?",
    "um": "[uµμ]m|micro(?:met(?:er|re)|n)s?",
    "km": "km",
    "ft": "ft|feet",
    "in": "in|inch(?:es)?",
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis(?:econds?)?",
    "us": "[uµμ]s|usecs?|micros(?:econds?)?",
    "ns": "ns|nsecs?|nanos(?:econds?)?",
    "rad": "rads?|radians?",
    "deg": "degs?|degrees?|°",
}
_UNIT = "|".join(_UNITS.values())
_NAME_AND_UNIT = re.compile(rf"(.+?)(?:\s*[(\[](.*)[)\]]|[\s_/]+(?:in[\s_])?({_UNIT})|(°))")
_UNIT_IN_PROSE = re.compile(rf"(?<![^\s(\[,;=])(?<!\d )(?!(?:in|us|um)\b)({_UNIT})(?![^\s)\],;.])")  # not `30 cm`


@dataclass(frozen=True)
class Layout:
    separator: str  # a space stands for any run of spaces and tabs
    first_line: int
    header: list[str]  # as written; empty without one
    names: list[str]  # lower case letters and digits only
    units: list[str]  # as given after a name or below it: `x [cm]`, `yaw_deg`
    loose_units: set[str]  # named in a title or a remark, and so for no column: `# positions in mm`

    def split(self, line: str) -> list[str]:
        return _split(line, self.separator)


def find_layout(text: str) -> Layout | None:
    """None when no line has a number. Whatever stands above the header is skipped; the header may be a comment."""
    lines = list(islice(lines_of(text), _LINES_SEARCHED))
    body = [line for _, line in lines if not is_comment(line)]
    samples = [(line, _separator(line)) for line in body[len(body) // 2 :][:3]]
    line, separator = max(samples, key=lambda sample: len(_numeric(_split(*sample))), default=("", " "))
    if not _numeric(typical := _split(line, separator)):
        return None
    first = next(n for n, line in lines if not is_comment(line) and _is_data(_split(line, separator), typical))
    above = [_headings(line, separator) for number, line in lines if number < first]
    units = above.pop() if len(above) > 1 and all(_unit(cell) in ("", *_UNITS) for cell in above[-1]) else []
    headers = [cells for cells in above if _is_header(cells, len(typical), separator)]
    header = next((cells for cells in reversed(headers) if len(cells) == len(typical)), headers[-1] if headers else [])
    remarks = [cells for cells in above if cells is not header] + [[cell] for cell in header if _unit(cell) in _UNITS]
    if separator == " " and all(_COLUMN_NAME.fullmatch(_name_and_unit(cell)[0]) for cell in header[: len(typical)]):
        header, remarks = header[: len(typical)], [*remarks, header[len(typical) :]]
    named = [_name_and_unit(cell, below) for cell, below in zip(header, units + [""] * len(header), strict=False)]
    loose = {_unit(word) for cells in remarks for word in _UNIT_IN_PROSE.findall(" ".join(cells).lower())}
    return Layout(separator, first, header, [name for name, _ in named], [unit for _, unit in named], loose)


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    number = 1
    for match in _LINE.finditer(text):
        if (line := match[0]).strip(' \t,;|"\n'):
            yield number, line.rstrip("\n").replace("\n", " ")
        number += line.count("\n")


def is_comment(line: str) -> bool:
    return "#" in line and bool(_COMMENT.match(line))


def _separator(row: str) -> str:
    """Spaces separate only where no mark does, since a cell of text may hold them."""
    splits = {mark: _split(row, mark) for mark in _MARKS}
    clean = {
        mark: len(_numeric(cells)) for mark, cells in splits.items() if not any(map(_SPACED_NUMBERS.fullmatch, cells))
    }
    mark = max(clean, key=clean.__getitem__, default=" ")
    is_decimal_comma = mark == "," and clean[mark] == 1 and _numeric(_split(row, " "))  # `1,5 door.png`
    return mark if mark in row and clean.get(mark) and not is_decimal_comma else " "


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        if '"' not in line:
            return line.split()
        line = line.replace("\t", " ").strip()
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _numeric(cells: list[str]) -> set[int]:
    return {column for column, cell in enumerate(cells) if NUMBER.fullmatch(cell)}


def _is_data(cells: list[str], typical: list[str]) -> bool:
    """Tells the first row of data, even a damaged one, from a title or a header."""
    numeric, expected = _numeric(cells), _numeric(typical)
    return (
        2 * len(numeric & expected) >= len(expected)
        or (0 in numeric and len(cells) == len(typical))
        or (len(cells) == len(typical) and any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells))
    )


def _headings(line: str, separator: str) -> list[str]:
    """A header may have another separator than its rows, and a comment a label: `# columns: t, x, y`."""
    if is_comment(line):
        line = re.sub(r"^[# ]+(\w+: )?", "", line)
    if separator != " " and separator in line:
        return _split(line, separator)
    return max(*(_split(line, mark) for mark in _MARKS), _SPACED_HEADING.findall(line), key=len)


def _is_header(cells: list[str], width: int, separator: str) -> bool:
    """A line with a word for each column is a header even when we know none of them, unless it reads as a sentence."""
    names = [_name_and_unit(cell)[0] for cell in cells]
    known = sum(bool(_COLUMN_NAME.fullmatch(name)) for name in names)
    fits = len(cells) == width or (len(cells) > width and separator != " ")
    return known > 2 or ((known == 2 or fits) and not _PROSE & set(names) and not _numeric(cells))


def _name_and_unit(heading: str, unit_below: str = "") -> tuple[str, str]:
    """`Yaw (degrees)` gives `yaw` and `deg`."""
    match = _NAME_AND_UNIT.fullmatch(heading := heading.lower().strip('",;'))
    name, *units = match.groups("") if match else [heading]
    return re.sub(r"[\W_]", "", name), _unit("".join(units) or unit_below)


def _unit(text: str) -> str:
    text = text.lower().strip("()[]- ")
    return next((unit for unit, spellings in _UNITS.items() if re.fullmatch(spellings, text)), text)
