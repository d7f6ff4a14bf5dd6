"""Work spread over threads. OpenCV, ONNX Runtime and NumPy release the interpreter's lock while they compute."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from duskloc.config import Config
from duskloc.process.runtime import limit_threads

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Results in order. At most `threads` items are in memory, and at most that many threads run, the caller's too.

    Each library's own pool is held to one thread, so the results do not depend on `threads`.
    """
    limit_threads(1)
    if threads == 1:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads, initializer=limit_threads, initargs=(1,)) as pool:  # OpenMP's limit is per thread
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def for_one_thread(config: Config) -> Config:
    """The settings for a stage that `in_parallel` is to call."""
    return config.model_copy(update={"runtime": config.runtime.model_copy(update={"threads": 1})})
