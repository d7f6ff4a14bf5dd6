"""What a node says of itself on /diagnostics. Any thread may write to it."""

from collections import Counter
from copy import copy
from threading import Lock
from time import monotonic

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.impl.rcutils_logger import RcutilsLogger

QUIET = 10.0  # seconds between log lines on one subject


class Health:
    def __init__(self, logger: RcutilsLogger) -> None:
        self._logger, self._prefix = logger, ""
        self._lock = Lock()
        self._values: dict[str, object] = {}
        self._counts: Counter[str] = Counter()
        self._rates: dict[str, int] = {}  # the counters that have one, as they stood at the last report
        self._problems: dict[str, tuple[bytes, str]] = {}
        self._logged: dict[str, tuple[float, str]] = {}
        self._reported = monotonic()

    def of(self, camera: str) -> "Health":
        """Writes to the same report, with the camera's name before each value and problem."""
        part = copy(self)
        part._prefix = f"{camera}: " if camera else ""
        return part

    def set(self, **values: object) -> None:
        with self._lock:
            self._values.update({self._prefix + key: value for key, value in values.items()})

    def count(self, name: str, by: int = 1, rate: bool = False) -> None:
        with self._lock:
            self._counts[name] += by
            if rate:
                self._rates.setdefault(name, 0)

    def problem(self, subject: str, text: str, serious: bool = False) -> None:
        """Stands until it is replaced; empty text clears it."""
        subject, text = self._prefix + subject, text and self._prefix + text
        with self._lock:
            if not text:
                self._problems.pop(subject, None)
                return
            self._problems[subject] = (DiagnosticStatus.ERROR if serious else DiagnosticStatus.WARN, text)
            when, said = self._logged.get(subject, (-QUIET, ""))
            if text == said or monotonic() - when < QUIET:
                return
            self._logged[subject] = (monotonic(), text)
        self._logger.warning(text)

    def report(self) -> DiagnosticStatus:
        """Rates are those since the last call."""
        with self._lock:
            now = monotonic()
            values = {**self._values, **self._counts}
            for name, before in self._rates.items():
                values[f"{name}_hz"] = (self._counts[name] - before) / (now - self._reported)
                self._rates[name] = self._counts[name]
            self._reported = now
            problems = sorted(self._problems.values(), reverse=True)
        return DiagnosticStatus(
            level=problems[0][0] if problems else DiagnosticStatus.OK,
            message="; ".join(text for _, text in problems) or str(values.get("state", "running")),
            values=[
                KeyValue(key=key, value=f"{v:.3f}" if isinstance(v, float) else str(v)) for key, v in values.items()
            ],
        )
