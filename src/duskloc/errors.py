"""The one exception that users are meant to read, and the checks of a Python program's arguments that raise it."""

from os import PathLike
from pathlib import Path
from typing import Any


class DusklocError(Exception):
    """A fault in the input or the set-up. The message is one line that names the cause and the remedy."""


def require_type(value: object, kinds: Any, wanted: str) -> None:
    """`wanted` completes "give ..."."""
    if not isinstance(value, kinds):
        raise DusklocError(f"got {type(value).__name__}; give {wanted}")


def as_path(path: str | Path) -> Path:
    require_type(path, str | PathLike, "a path")
    return Path(path)
