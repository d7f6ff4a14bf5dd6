"""The calibration of a live camera: a file, or else the last valid CameraInfo."""

from threading import Event

from rclpy.qos import DurabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo

from duskloc.calibration import Calibration
from duskloc.errors import DusklocError
from duskloc_ros.core.wiring import LATCHED, Wiring

FIRST_WAIT = 0.5  # seconds that the first image waits for the CameraInfo that was sent with it


class CameraInfoInput:
    def __init__(self, wiring: Wiring, topic: str, calibration: Calibration | None) -> None:
        self._wiring, self._topic = wiring, topic
        self._calibration, self._from_file = calibration, calibration is not None
        self._heard, self._latched = Event(), False
        self.received = 0
        self.missing = f"no CameraInfo has arrived on {topic}"
        if self._from_file:
            self._heard.set()
        wiring.stream(CameraInfo, topic, self._receive, qos_profile_sensor_data)
        wiring.every(0.5, self._ask_for_latched)

    def calibration(self) -> Calibration | None:
        """None while uncalibrated; `missing` then says why."""
        if not self._heard.wait(FIRST_WAIT):
            self._heard.set()
        return self._calibration

    def _receive(self, message: CameraInfo) -> None:
        self.received += 1
        if self._from_file:
            return
        try:
            self._calibration = Calibration.from_message(message) or self._calibration
            fault = "K is all zero"
        except DusklocError as error:
            fault = str(error)
        if not self._calibration:
            self.missing = f"the CameraInfo on {self._topic} is unusable: {fault}"
        self._heard.set()

    def _ask_for_latched(self) -> None:
        """A CameraInfo that was sent once, before we started, reaches only a transient-local subscription."""
        if self._calibration or self._latched:
            return
        durabilities = [publisher.qos_profile.durability for publisher in self._wiring.publishers_on(self._topic)]
        if DurabilityPolicy.TRANSIENT_LOCAL in durabilities:
            self._wiring.subscribe(CameraInfo, self._topic, self._receive, LATCHED)
            self._latched = True
