"""A thread that works on each camera's newest input in turn, leaving the executor free for TF and diagnostics."""

import traceback
from collections.abc import Callable
from threading import Condition, Thread
from time import monotonic
from typing import Any, Generic, TypeVar

from duskloc.errors import DusklocError
from duskloc_ros.core.wiring import NEWEST_OF_EACH, Wiring

Item = TypeVar("Item")

SILENCE = 5.0  # seconds without input after which a node says so


class Newest(Generic[Item]):
    def __init__(self, wiring: Wiring, work: Callable[[Item], None], explain_silence: Callable[[], str]) -> None:
        self._work, self._explain_silence = work, explain_silence
        self._health, self._logger = wiring.health, wiring.node.get_logger()
        self._changed = Condition()
        self._waiting: dict[str, tuple[Item, float]] = {}  # by camera; a newer item keeps the older one's turn
        self._heard = monotonic()
        self._closed = False
        for name in ("received", "processed", "dropped", "rejected"):
            self._health.count(name, 0, rate=name in ("received", "processed"))
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()
        wiring.every(0.5, self._check_silence)
        wiring.callback(self._close)

    @property
    def is_silent(self) -> bool:
        return monotonic() - self._heard > SILENCE

    def put(self, item: Item, camera: str) -> None:
        self._arrived()
        with self._changed:
            if camera in self._waiting:
                self._health.count("dropped")
            self._waiting[camera] = item, self._heard
            self._changed.notify()

    def reject(self, reason: str, camera: str) -> None:
        """Counts an input that is of no use."""
        self._arrived()
        self._rejected(reason, camera)

    def _arrived(self) -> None:
        self._heard = monotonic()
        self._health.count("received")

    def _rejected(self, reason: str, camera: str) -> None:
        self._health.count("rejected")
        self._health.of(camera).set(last_rejection=reason)
        self._health.of(camera).problem("rejected", reason)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                item, arrived = self._waiting.pop(camera := next(iter(self._waiting)))
            try:
                self._work(item)
            except DusklocError as error:
                self._rejected(str(error), camera)
            except Exception as error:  # a fault of ours on one frame must not leave the robot with a dead thread
                self._logger.error(traceback.format_exc(), throttle_duration_sec=10.0)
                self._rejected(f"internal error: {error!r}", camera)
            else:
                self._health.count("processed")
                self._health.set(latency_ms=1000 * (monotonic() - arrived))
                self._health.of(camera).problem("rejected", "")

    def _check_silence(self) -> None:
        self._health.problem("silence", self._explain_silence() if self.is_silent else "", serious=True)

    def _close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()


def work_on_stage(wiring: Wiring, kind: type, topic: str, stage: str, work: Callable[[Any], None]) -> None:
    """Works on what the node of the stage before publishes."""
    topic = wiring.node.resolve_topic_name(topic)

    def explain_silence() -> str:
        cause = "gets no images" if wiring.node.count_publishers(topic) else "is not running"
        return f"no {kind.__name__.lower()} on {topic}: the {stage} node {cause}, or the link to it is down"

    worker = Newest(wiring, work, explain_silence)
    wiring.stream(kind, topic, lambda message: worker.put(message, message.camera_name), NEWEST_OF_EACH)
