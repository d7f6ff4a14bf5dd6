"""What goes wrong on a robot. Each fault takes samples and returns them spoilt, from number `start` until `stop`."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from duskloc.geometry import Pose, interpolate, invert
from duskloc.sim.sensor import Light, expose
from duskloc.types import Sample


def freeze(samples: Iterable[Sample], start: int, stop: int) -> list[Sample]:
    """The camera repeats the image before `start`, under new stamps."""
    samples = list(samples)
    held = samples[max(start - 1, 0)].frame
    assert held is not None
    return _show(samples, start, stop, lambda _: held.image)


def cover(samples: Iterable[Sample], start: int, stop: int, light: Light = "dark", level: int = 0) -> list[Sample]:
    """The lens sees one flat grey `level` in that light, and the sensor adds its noise."""
    rng = np.random.default_rng(start)
    return _show(list(samples), start, stop, lambda image: expose(np.full_like(image, level), light, rng))


def miss_odometry(samples: Iterable[Sample], start: int, stop: int) -> list[Sample]:
    """Its lookups fail."""
    return [replace(each, odom_from_camera=None) if start <= k < stop else each for k, each in enumerate(samples)]


def jump_odometry(samples: Iterable[Sample], start: int, leap: Pose) -> list[Sample]:
    """It has the base make that `leap`, and carries on from there."""
    return _misreport(samples, start, start + 1, lambda step: step @ leap)


def slip(samples: Iterable[Sample], start: int, stop: int, factor: float) -> list[Sample]:
    """The wheels report that many times the motion."""
    return _misreport(samples, start, stop, lambda step: interpolate(np.eye(4), step, factor))


def carry(samples: Iterable[Sample], start: int, stop: int) -> list[Sample]:
    """The robot moves, and its wheels do not."""
    return slip(samples, start, stop, 0)


def _show(samples: list[Sample], start: int, stop: int, change: Callable[[np.ndarray], np.ndarray]) -> list[Sample]:
    return [
        replace(each, frame=replace(each.frame, image=change(each.frame.image)))
        if start <= number < stop and each.frame
        else each
        for number, each in enumerate(samples)
    ]


def _misreport(samples: Iterable[Sample], start: int, stop: int, change: Callable[[Pose], Pose]) -> list[Sample]:
    """Changes the base's steps that lead to those samples."""
    spoilt, before, shift = [], None, np.eye(4)  # `shift` takes the old odometry to the new
    for number, sample in enumerate(samples):
        if sample.odom_from_camera is not None:
            mounting = np.eye(4) if sample.base_from_camera is None else sample.base_from_camera
            now = sample.odom_from_camera @ invert(mounting)
            if start <= number < stop and before is not None:
                shift = shift @ before @ change(invert(before) @ now) @ invert(now)
            sample, before = replace(sample, odom_from_camera=shift @ sample.odom_from_camera), now
        spoilt.append(sample)
    return spoilt
