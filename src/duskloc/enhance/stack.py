"""A running mean of one camera's dark frames in linear light, which moves along with the view."""

from dataclasses import replace

import cv2
import numpy as np

from duskloc.enhance.flow import Flow, Step
from duskloc.files.images import binning, to_grey
from duskloc.geometry import Pose, difference, invert
from duskloc.types import Frame

FEWEST = 1.5  # exposures: a stack of fewer is not worth its resampling
LONGEST_GAP, LONGEST_GUESS = 2.0, 0.15  # seconds between frames that odometry can bridge, and that velocity can
ODOMETRY_SIGMA, ODOMETRY_SHARE = 0.002, 0.04  # metres and radians in any step, and as a share of the step
SPEED_SIGMA, ACCELERATION_SIGMA = 0.5, 3.0  # metres and radians, a second and a second squared
DEAD_STOP = 0.15  # metres less than in the last step: the robot may have been lifted, and the past would hide that
DISPUTE = 3.0  # pixels between odometry and velocity beyond which the image decides
SMEAR = 40.0  # pixels of parallax, at an inverse depth of 1/m, that a stack may span
WIDEST_STEP = 20.0  # the same for one step: beyond, the image cannot correct a wrong depth
CELL, GATE = 8, 8.0  # a cell of the halved image starts afresh when its mean changes by this χ²
LEGIBLE = 0.05  # with this share of the light that is wanted, detail still helps more than its noise harms
SOFTENING = 0.6  # pixels of blur for a stack that still lacks most of its light


class Stack:
    def __init__(self, frame: Frame, odom_from_camera: Pose | None, wanted: float) -> None:
        assert frame.camera
        light = _light(frame.image)
        self._flow, self._wanted = Flow(frame.camera, light.shape), wanted
        self._velocity: np.ndarray | None
        self._stride = 0.0  # metres, in the odometry's last step
        self._restart(light)
        self._remember(frame, frame, light, odom_from_camera)

    def takes(self, frame: Frame) -> bool:
        """Whether it follows on the last frame, from the same camera."""
        last = self._input
        same = frame.camera == last.camera and frame.image.dtype == last.image.dtype
        return same and 0 <= frame.stamp - last.stamp <= LONGEST_GAP * 1e9

    def add(self, frame: Frame, odom_from_camera: Pose | None, wanted: float, most: int) -> Frame:
        """The stack with this frame in it, or the frame itself where nothing can be added to it."""
        light = _light(frame.image)
        if np.array_equal(light, self._newest):  # a frozen camera brings no light, and must be seen to be frozen
            return frame if self._output is self._input else replace(self._output, stamp=frame.stamp)
        self._wanted *= (wanted / self._wanted) ** 0.3
        seconds = (frame.stamp - self._input.stamp) / 1e9
        steps = self._steps(seconds, odom_from_camera) if seconds else []
        if steps and (twist := self._merge(light, steps, min(self._wanted, most))) is not None:
            self._velocity = twist / seconds
        else:
            self._restart(light)
        output = self._develop(frame) if self._exposures.mean() >= FEWEST else frame
        self._remember(frame, output, light, odom_from_camera)
        return output

    def _restart(self, light: np.ndarray) -> None:
        self._mean, self._exposures = light, np.ones_like(_half(light))
        self._velocity = None
        self._flow.reset()

    def _remember(self, frame: Frame, output: Frame, light: np.ndarray, odom_from_camera: Pose | None) -> None:
        self._input, self._output, self._newest = frame, output, light
        self._camera_from_odom = None if odom_from_camera is None else invert(odom_from_camera)

    def _steps(self, seconds: float, odom_from_camera: Pose | None) -> list[Step]:
        """What the camera may have done: what odometry says, or what it did before, in case odometry jumped."""
        steps = []
        if odom_from_camera is not None and self._camera_from_odom is not None:
            twist = difference(self._camera_from_odom @ odom_from_camera, np.eye(4))
            sizes = np.linalg.norm(twist.reshape(2, 3), axis=1).repeat(3)
            stride, self._stride = self._stride, sizes[0]
            if stride - sizes[0] < DEAD_STOP:
                steps.append(Step(twist, ODOMETRY_SIGMA + ODOMETRY_SHARE * sizes))
        if seconds <= LONGEST_GUESS and self._velocity is not None:
            steps.append(Step(self._velocity * seconds, np.full(6, ACCELERATION_SIGMA * seconds**2)))
        elif seconds <= LONGEST_GUESS and not steps:
            steps.append(Step(np.zeros(6), np.full(6, SPEED_SIGMA * seconds)))
        if len(steps) == 2 and np.abs(np.subtract(*(self._flow.predict(s.twist) for s in steps))).mean() < DISPUTE:
            del steps[1]
        widest = min(WIDEST_STEP, 2 * self._wanted)  # the less light is lacking, the less is worth risking
        return [step for step in steps if self._flow.parallax(step.twist) < widest]

    def _merge(self, light: np.ndarray, steps: list[Step], most: float) -> np.ndarray | None:
        """Brings the stack to the new view and adds the frame. Returns the camera's twist; None for another view."""
        flow, seen, before = self._flow, _half(light), _half(self._mean)
        guesses = [flow.warp(before, flow.predict(step.twist)) for step in steps]
        best = int(np.argmin([cv2.norm(seen, guess) for guess in guesses]))
        cells, expected = _cells(seen), _cells(guesses[best])
        gain = float(np.median((cells + 1e-3) / (expected + 1e-3)))  # of the camera's automatic exposure
        variance, surprise = _misfit(seen - gain * guesses[best])
        if not _agree(cells, gain * expected, float(variance.mean()) / CELL**2):
            return None
        trust = _like(seen, 1 / variance / np.maximum(surprise / GATE, 1))
        twist, shift = flow.correct(steps[best], gain * guesses[best], seen, trust)

        # Over many frames, linear interpolation blurs and OpenCV's cubic rings. This mixture does neither.
        cubic, linear = (flow.warp(self._mean, shift, method) for method in (cv2.INTER_CUBIC, cv2.INTER_LINEAR))
        past = cv2.addWeighted(cubic, gain * 2 / 3, linear, gain / 3, 0)
        kept = flow.warp(self._exposures, shift, border=cv2.BORDER_CONSTANT)
        kept = np.minimum(kept, max(0, min(most - 1, SMEAR / max(flow.parallax(twist), 1e-6))))
        _, surprise = _misfit(seen - _half(past))
        self._exposures = 1 + kept * _like(seen, 1 / (1 + np.minimum(surprise / GATE, 100) ** 4))
        self._mean = past + (light - past) * _like(light, 1 / self._exposures)
        flow.age(twist, share=1 - 1 / float(self._exposures.mean()))
        return twist

    def _develop(self, frame: Frame) -> Frame:
        """On the frame's own scale of brightness, in 16 bits. Parts that have only just come into view are blurred."""
        exposures, blurred = float(self._exposures.mean()), cv2.GaussianBlur(self._mean, (9, 9), 2.5)
        detail = np.minimum(self._exposures / min(exposures, self._wanted * LEGIBLE), 1)
        light = blurred + (self._mean - blurred) * _like(blurred, detail)
        light = cv2.GaussianBlur(light, (3, 3), max(SOFTENING * (1 - exposures / self._wanted), 0.1))
        levels = cv2.sqrt(np.maximum(light, 0)) * (65535 / np.iinfo(frame.image.dtype).max)
        image = np.minimum(levels + 0.5, 65535).astype(np.uint16)
        image = cv2.resize(image, frame.image.shape[1::-1], interpolation=cv2.INTER_AREA)
        return replace(frame, image=image, exposures=exposures)


def _light(image: np.ndarray) -> np.ndarray:
    """Grey, binned and linear, taking the camera's gamma to be 2."""
    size = tuple(side // binning(image) for side in image.shape[1::-1])
    return to_grey(cv2.resize(cv2.multiply(image, image, dtype=cv2.CV_32F), size, interpolation=cv2.INTER_AREA))


def _misfit(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Around each cell: the variance of the noise, and the χ² of the mean."""
    squares = _cells(residual) ** 2
    variance = np.maximum(cv2.blur(_cells(residual**2) - squares, (3, 3)), 1e-3)
    return variance, cv2.blur(squares, (3, 3)) * CELL**2 / variance


def _agree(seen: np.ndarray, expected: np.ndarray, noise: float) -> bool:
    """False if the frame plainly shows under half of the stack's contrast: the lens is covered, or looks elsewhere."""
    (_, shared), (_, contrast) = np.cov(seen.ravel(), expected.ravel())
    return bool(shared > (contrast - noise) / 2 - 4 * np.sqrt(noise * contrast / seen.size))


def _half(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)


def _cells(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // CELL, image.shape[0] // CELL), interpolation=cv2.INTER_AREA)


def _like(image: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    return cv2.resize(coarse, image.shape[::-1])
