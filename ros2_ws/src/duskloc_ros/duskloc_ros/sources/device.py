"""A V4L2 camera: set up, read back, and reopened when it has been unplugged."""

from collections.abc import Iterator
from threading import Event
from time import monotonic

import cv2
import numpy as np

from duskloc_ros.core.health import Health
from duskloc_ros.settings import CameraSettings

MANUAL, AUTOMATIC = 1, 3  # V4L2_EXPOSURE_MANUAL, and V4L2_EXPOSURE_APERTURE_PRIORITY as UVC cameras have it
EXPOSURE_UNITS = 10  # of V4L2_CID_EXPOSURE_ABSOLUTE in a millisecond
RETRY = 0.5  # seconds


def capture(settings: CameraSettings, health: Health, stop: Event) -> Iterator[tuple[np.ndarray, float]]:
    """Each image, with the seconds since it was captured."""
    while not stop.is_set():
        device = cv2.VideoCapture(str(settings.device.resolve()), cv2.CAP_V4L2) if settings.device.exists() else None
        if device is None:
            health.problem("device", f"{settings.device} does not exist: is the camera plugged in?", serious=True)
        elif not device.isOpened():
            reason = "another program may have it, or this user is not in the group video"
            health.problem("device", f"cannot open {settings.device}: {reason}", serious=True)
        else:
            health.count("opened")
            _set_up(device, settings, health)
            yield from _read(device, health, stop)
            device.release()
            if not stop.is_set():
                health.problem("device", f"{settings.device} has stopped giving images; reopening it", serious=True)
        stop.wait(RETRY)


def _read(device: cv2.VideoCapture, health: Health, stop: Event) -> Iterator[tuple[np.ndarray, float]]:
    while not stop.is_set():
        success, image = device.read()
        if not success:
            return
        health.problem("device", "")
        age = monotonic() - device.get(cv2.CAP_PROP_POS_MSEC) / 1000  # most drivers stamp by the monotonic clock
        yield image, age if 0 <= age < 2 else 0.0


def _set_up(device: cv2.VideoCapture, settings: CameraSettings, health: Health) -> None:
    """Drivers clamp or ignore values without a word, so each is read back."""
    if settings.pixel_format:
        device.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*settings.pixel_format))
    device.set(cv2.CAP_PROP_AUTO_EXPOSURE, AUTOMATIC if settings.exposure_ms is None else MANUAL)
    controls = {
        "width": (cv2.CAP_PROP_FRAME_WIDTH, 1),
        "height": (cv2.CAP_PROP_FRAME_HEIGHT, 1),
        "fps": (cv2.CAP_PROP_FPS, 1),
        "exposure_ms": (cv2.CAP_PROP_EXPOSURE, EXPOSURE_UNITS),
        "gain": (cv2.CAP_PROP_GAIN, 1),
    }
    asked = {name: value for name in controls if (value := getattr(settings, name)) is not None}
    for name, value in asked.items():
        control, units = controls[name]
        device.set(control, round(value * units))
    actual = {name: device.get(control) / units for name, (control, units) in controls.items()}
    health.set(**actual)
    refused = [
        f"{name} is {actual[name]:g}, not {value:g}"
        for name, value in asked.items()
        if abs(actual[name] - value) > 0.5 / controls[name][1]
    ]
    health.problem("controls", f"{settings.device} did not take a setting: {', '.join(refused)}" if refused else "")
