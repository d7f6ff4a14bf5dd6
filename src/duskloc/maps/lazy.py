"""A sequence whose items are loaded when they are asked for."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")


class Lazy(Sequence[Item]):
    def __init__(self, length: int, load: Callable[[int], Item]) -> None:
        self._numbers, self._load = range(length), load

    @classmethod
    def of(cls, items: Sequence[Item], chosen: np.ndarray) -> "Lazy[Item]":
        return cls(len(chosen), lambda number: items[chosen[number]])

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        return self._load(self._numbers[index])
