"""What an added run says of the landmarks of older runs. It is kept, so that removing the run takes it back."""

from dataclasses import dataclass

import numpy as np

VERDICTS = "landmarks.verdicts"  # the part
_BLOCK = 64  # ids that share a row of it


@dataclass(frozen=True, eq=False)
class Verdicts:
    found: np.ndarray  # ids
    missed: np.ndarray

    @classmethod
    def unpacked(cls, rows: np.ndarray) -> "Verdicts":
        ids = rows[:, :1] + np.arange(_BLOCK)
        found, missed = (rows[:, [column]] >> np.arange(_BLOCK) & 1 == 1 for column in (1, 2))
        return cls(ids[found], ids[missed])

    def packed(self) -> np.ndarray:
        """(B, 3) int64: a block's first id, and a bit for each of its ids that was found, and that was missed."""
        firsts = np.unique(np.concatenate([self.found, self.missed]) // _BLOCK) * _BLOCK
        rows = np.column_stack([firsts, np.zeros((len(firsts), 2), np.int64)])
        for column, ids in (1, self.found), (2, self.missed):
            np.bitwise_or.at(rows[:, column], firsts.searchsorted(ids, "right") - 1, 1 << ids % _BLOCK)
        return rows
