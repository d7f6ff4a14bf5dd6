"""A thread that works on the newest input and drops the rest, leaving the executor free for TF and diagnostics."""

import traceback
from collections.abc import Callable
from threading import Condition, Thread
from time import monotonic
from typing import Generic, TypeVar

from duskloc.errors import DusklocError
from duskloc_ros.core.wiring import Wiring

Item = TypeVar("Item")

SILENCE = 5.0  # seconds without input after which a node says so


class Newest(Generic[Item]):
    def __init__(self, wiring: Wiring, work: Callable[[Item], None], explain_silence: Callable[[], str]) -> None:
        self._work, self._explain_silence = work, explain_silence
        self._health, self._logger = wiring.health, wiring.node.get_logger()
        self._changed = Condition()
        self._waiting: tuple[Item, float] | None = None
        self._heard = monotonic()
        self._closed = False
        for name in ("received", "processed", "dropped", "rejected"):
            self._health.count(name, 0, rate=name in ("received", "processed"))
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()
        wiring.every(0.5, self._check_silence)
        wiring.callback(self._close)

    def put(self, item: Item) -> None:
        self._arrived()
        with self._changed:
            if self._waiting:
                self._health.count("dropped")
            self._waiting = item, self._heard
            self._changed.notify()

    def reject(self, reason: str) -> None:
        """Counts an input that is of no use."""
        self._arrived()
        self._rejected(reason)

    def _arrived(self) -> None:
        self._heard = monotonic()
        self._health.count("received")

    def _rejected(self, reason: str) -> None:
        self._health.count("rejected")
        self._health.set(last_rejection=reason)
        self._health.problem("rejected", reason)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed or not self._waiting:
                    return
                (item, arrived), self._waiting = self._waiting, None
            try:
                self._work(item)
            except DusklocError as error:
                self._rejected(str(error))
            except Exception as error:  # a fault of ours on one frame must not leave the robot with a dead thread
                self._logger.error(traceback.format_exc(), throttle_duration_sec=10.0)
                self._rejected(f"internal error: {error!r}")
            else:
                self._health.count("processed")
                self._health.set(latency_ms=1000 * (monotonic() - arrived))
                self._health.problem("rejected", "")

    def _check_silence(self) -> None:
        silent = monotonic() - self._heard > SILENCE
        self._health.problem("silence", self._explain_silence() if silent else "", serious=True)

    def _close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
