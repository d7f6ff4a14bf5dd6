"""Arrays that grow on disk, so that a large map is built in as little memory as a small one."""

from pathlib import Path

import numpy as np


class Spool:
    """Rows of one type and shape, end to end in a file."""

    def __init__(self, path: Path) -> None:
        self._path, self._ends = path, [0]
        path.unlink(missing_ok=True)

    def __len__(self) -> int:
        return self._ends[-1]

    def extend(self, rows: np.ndarray) -> None:
        self._dtype, self._row_shape = rows.dtype, rows.shape[1:]
        self._ends.append(len(self) + len(rows))
        with self._path.open("ab") as file:
            file.write(rows.tobytes())

    def offsets(self) -> np.ndarray:
        """Call k of `extend` gave the rows `offsets[k]:offsets[k + 1]`."""
        return np.array(self._ends, np.int64)

    def array(self) -> np.ndarray:
        """All rows, memory-mapped."""
        shape = (len(self), *self._row_shape)
        return np.memmap(self._path, self._dtype, "r", shape=shape) if all(shape) else np.zeros(shape, self._dtype)


def spool_file(array: object) -> Path | None:
    """The file that holds just this array. Copying that costs no memory, whereas reading the array maps it all in."""
    if not isinstance(array, np.memmap) or not array.filename or not array.flags.c_contiguous:
        return None
    return Path(array.filename) if Path(array.filename).stat().st_size == array.nbytes else None
