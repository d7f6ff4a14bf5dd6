"""Plays a recording as a robot would publish it."""

from collections.abc import Iterable
from dataclasses import replace
from threading import Condition, Event
from time import monotonic

from duskloc_msgs.msg import Status
from rosgraph_msgs.msg import Clock

from duskloc.transforms import SECOND
from duskloc.types import Sample
from duskloc_ros.convert import stamp_of, time_message
from duskloc_ros.core.discovery import handshake
from duskloc_ros.core.wiring import IMAGE, INFO, STATUS, Wiring
from duskloc_ros.frames.output import FrameOutput
from duskloc_ros.settings import CameraSettings
from duskloc_ros.sources.transform_output import TransformOutput

DISCOVERY = 1.0  # seconds for other subscribers, such as a recorder, to find us
PATIENCE = 10.0  # seconds for an answer from the stages
TICK = 0.1  # the most seconds between /clock messages


def _relative(topic: str) -> str:
    return topic.strip("/").removesuffix("/compressed")


class Playback:
    def __init__(self, wiring: Wiring, settings: CameraSettings, topics: list[str]) -> None:
        """`topics` are those of the recording's cameras. Several keep their names, within our namespace."""
        self._wiring, self._settings = wiring, settings
        self._cameras = {
            name: (FrameOutput(wiring, name, f"{name}/camera_info"), f"{settings.frame_id}_{number}")
            for number, name in enumerate(map(_relative, topics if len(topics) > 1 else ()), 1)
        } or {"": (FrameOutput(wiring, IMAGE, INFO), settings.frame_id)}
        self._transforms = TransformOutput(wiring, settings)
        self._clock = wiring.publisher(Clock, "/clock", 1) if settings.clock else None
        self._clients = wiring.enter_context(Wiring(wiring.node))  # made on the playing thread, and ended after it
        self._answer, self._answered = Condition(), 0
        self._follows_localizer = settings.wait_for_localizer or not settings.rate
        if self._follows_localizer:
            wiring.subscribe(Status, STATUS, self._receive_status, 10)

    def play(self, samples: Iterable[Sample], stop: Event) -> None:
        self._wiring.health.set(state="waiting for the localizer")
        outputs = [output for output, _ in self._cameras.values()]
        while self._follows_localizer and not (all(o.wanted for o in outputs) and self._wiring.publishers_on(STATUS)):
            if stop.wait(TICK):
                return
        self._wiring.health.set(state="playing")
        stop.wait(DISCOVERY)
        if self._follows_localizer:
            handshake(self._clients, stop, PATIENCE)
        last = self._lap(samples, stop)
        while self._settings.loop and not stop.wait(TICK):
            last = self._lap(samples, stop)
        if self._follows_localizer:
            self._await_answer(last, stop)

    def _lap(self, samples: Iterable[Sample], stop: Event) -> int:
        """Returns the last image's stamp."""
        settings, health = self._settings, self._wiring.health
        start, last = None, 0
        for sample in samples:
            start = start or (monotonic(), sample.stamp)
            while settings.rate and not stop.is_set():
                ahead = sample.stamp - start[1] - round((monotonic() - start[0]) * settings.rate * SECOND)
                if ahead <= 0:
                    break
                self._tick(sample.stamp - ahead)
                stop.wait(min(TICK, ahead / settings.rate / SECOND))
            if stop.is_set():
                break
            stamp = max(sample.stamp, 1) if settings.clock else self._wiring.now()  # zero means "no stamp" in ROS
            self._tick(max(stamp, last) if sample.frame and sample.frame.camera_name else stamp)
            if sample.frame is None:
                health.count("unreadable")
                health.problem("recording", sample.problem)
                continue
            output, frame_id = self._cameras[_relative(sample.frame.camera_name)]
            self._answered = 0  # another camera's image may have had this stamp
            self._transforms.publish(replace(sample, stamp=stamp), frame_id)
            output.publish(replace(sample.frame, stamp=stamp), frame_id)
            health.count("published", rate=True)
            last = stamp
            if not settings.rate:
                self._await_answer(stamp, stop)
        return last

    def _tick(self, stamp: int) -> None:
        if self._clock and stamp > 0:
            self._clock.publish(Clock(clock=time_message(stamp)))

    def _receive_status(self, status: Status) -> None:
        with self._answer:
            self._answered = stamp_of(status.header)
            self._answer.notify()

    def _await_answer(self, stamp: int, stop: Event) -> None:
        deadline = monotonic() + PATIENCE
        with self._answer:
            while self._answered != stamp and not stop.is_set():
                if monotonic() > deadline:
                    return self._wiring.health.count("unanswered")
                self._answer.wait(TICK)
