"""Text files from users: size limit, encoding and YAML syntax, each refused in one line that names the file."""

import re
from pathlib import Path
from typing import Any

import yaml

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
    text = _OPENCV_MARKS.sub("", read_text(path, MAX_YAML_BYTES))
    try:
        content = next(yaml.load_all(text, yaml.BaseLoader), None)
    except (yaml.YAMLError, RecursionError) as error:
        raise DusklocError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise DusklocError(f"{path} holds no YAML keys and values")
    return content
