"""Text files from users: size limit, encoding and YAML syntax, each refused in one line that names the file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml import YAML, YAMLError

from duskloc.errors import DusklocError

MAX_TABLE_BYTES = 128 * 2**20
MAX_YAML_BYTES = 2**20
_OPENCV_MARKS = re.compile(r"^%YAML:.*|!!opencv-matrix", re.MULTILINE)  # cv::FileStorage's dialect


def read_text(path: Path, limit: int = MAX_TABLE_BYTES) -> str:
    try:
        if path.stat().st_size > limit:
            raise DusklocError(f"{path} is over the limit of {limit >> 20} MB for a file of its kind")
        return path.read_text(encoding="utf-8-sig").replace("\xa0", " ")  # as pasted from a web page
    except OSError as error:
        raise DusklocError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise DusklocError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_yaml(path: Path) -> dict[str, Any]:
    """The file's first document, with every value left as text."""
    content = next(load_yaml(path, "base"), None)
    if not isinstance(content, dict):
        raise DusklocError(f"{path} holds no YAML keys and values")
    return content


def load_yaml(path: Path, schema: Literal["base", "safe"]) -> Iterator[Any]:
    """The file's documents. A key that is given twice is an error."""
    try:
        yield from YAML(typ=schema, pure=True).load_all(_OPENCV_MARKS.sub("", read_text(path, MAX_YAML_BYTES)))
    except (YAMLError, ValueError, TypeError, AssertionError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else str(error)
        raise DusklocError(f"{path} is not valid YAML: {' '.join(cause.split())}") from error
