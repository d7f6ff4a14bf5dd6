"""What a build keeps on disk between its steps."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

import numpy as np
from safetensors import numpy as safetensors

Item = TypeVar("Item")


class Lazy(Sequence[Item]):
    """A sequence whose items are loaded when they are asked for."""

    def __init__(self, length: int, load: Callable[[int], Item]) -> None:
        self._numbers, self._load = range(length), load

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        return self._load(self._numbers[index])


def save_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """zlib at level 0 only adds a checksum."""
    content = safetensors.save({name: np.require(array, requirements="C") for name, array in arrays.items()})
    with NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(zlib.compress(content, 0))
    Path(file.name).replace(path)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    return safetensors.load(zlib.decompress(path.read_bytes()))


def is_whole(path: Path) -> bool:
    """A power cut can leave a file that has its name and not its content."""
    try:
        return not path.is_symlink() and path.is_file() and bool(load_arrays(path))
    except zlib.error:
        return False
