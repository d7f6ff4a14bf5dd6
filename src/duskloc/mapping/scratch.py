"""What a build keeps on disk between its steps."""

import zlib
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
from safetensors import numpy as safetensors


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
