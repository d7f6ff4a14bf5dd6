"""Where each pixel was a frame ago, by the camera's step and a coarse map of inverse depth.

A Kalman filter holds the inverse depth at a grid of nodes. Lucas-Kanade's equations at each node correct both it and
the step, which is all that an image can tell when each pixel is mostly noise.
"""

from typing import NamedTuple

import cv2
import numpy as np

from duskloc.camera import Camera

ROWS, COLUMNS = 8, 10  # of the nodes
NEARNESS, NEARNESS_SIGMA = 0.5, 0.25  # inverse depth indoors, in 1/m
NEARNESS_REACH = 2.5  # nodes over which it stays alike
RENEWAL = 0.02  # the share of what is known of it that each frame forgets
BLUR = 1.2  # pixels of the halved image
_NUDGE = 1e-4  # for derivatives through any lens
_GRID = np.dstack(np.meshgrid(np.arange(COLUMNS), np.arange(ROWS))).reshape(-1, 2)
_PRIOR = NEARNESS_SIGMA**2 * np.exp(-np.linalg.norm(_GRID[:, None] - _GRID, axis=-1) / NEARNESS_REACH)


class Step(NamedTuple):
    """The camera's motion since the last frame, in that frame's axes."""

    twist: np.ndarray  # (6,) position, then rotation vector
    sigma: np.ndarray


class Flow:
    """A shift is (N, 2) pixels at the nodes, from the new image to the old."""

    def __init__(self, camera: Camera, shape: tuple[int, ...]) -> None:
        """For that camera's images, reduced to `shape` or to half of that."""
        height, width = shape
        self._camera, self._width = camera, width
        self._scale = np.divide((width, height), (camera.width, camera.height))
        self._pitch = np.divide((width, height), (COLUMNS - 1, ROWS - 1))
        rays = camera.unproject(_GRID * self._pitch / self._scale - 0.5)
        self._rays = np.c_[np.nan_to_num(rays).clip(-3, 3), np.ones(len(rays))]
        self._home = self._project(self._rays)
        self._tents = {height // n: (_tents(height // n, ROWS), _tents(width // n, COLUMNS)) for n in (1, 2)}
        self.reset()

    def reset(self) -> None:
        self._nearness, self._covariance = np.full(len(_GRID), NEARNESS), _PRIOR
        self._lag = np.zeros(3)  # the camera's travel since the mean of the stack's exposures

    def predict(self, twist: np.ndarray) -> np.ndarray:
        return self._project(self._moved(twist)) - self._home

    def parallax(self, twist: np.ndarray) -> float:
        """The mean shift for each 1/m of inverse depth."""
        nudged = self._project(self._rays + _NUDGE * twist[:3])
        return float(np.linalg.norm(nudged - self._home, axis=1).mean() / _NUDGE)

    def warp(
        self, image: np.ndarray, shift: np.ndarray, method: int = cv2.INTER_LINEAR, border: int = cv2.BORDER_REPLICATE
    ) -> np.ndarray:
        height, width = image.shape
        down, across = self._tents[height]
        x, y = down @ (shift.T.reshape(2, ROWS, COLUMNS) * (width / self._width)).astype(np.float32) @ across.T
        x += np.arange(width, dtype=np.float32)
        y += np.arange(height, dtype=np.float32)[:, None]
        return cv2.remap(image, x, y, method, borderMode=border)

    def correct(
        self, step: Step, expected: np.ndarray, seen: np.ndarray, trust: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The twist and shift that fit best. Takes halved images: the stack as `step` predicts it, the new frame, and
        the inverse variance of their difference."""
        shift, count = self.predict(step.twist), len(_GRID)
        sources = (_GRID + shift / self._pitch).clip(0, (COLUMNS - 1, ROWS - 1))
        carry = np.maximum(1 - np.abs(sources[:, None] - _GRID), 0).prod(-1)  # depth moves with the image
        nearness = NEARNESS + (1 - RENEWAL) ** 0.5 * (carry @ self._nearness - NEARNESS)
        prior = np.diag(np.r_[step.sigma**2, np.zeros(count)])
        prior[6:, 6:] = (1 - RENEWAL) * carry @ self._covariance @ carry.T + RENEWAL * _PRIOR

        jacobian, (tensors, pulls) = self._jacobian(step.twist), self._lucas_kanade(expected, seen, trust)
        rows = jacobian.reshape(2 * count, -1)
        information = rows.T @ (tensors @ jacobian).reshape(2 * count, -1)
        posterior = np.linalg.solve(np.eye(len(prior)) + prior @ information, prior)
        change = posterior @ (rows.T @ pulls.ravel())
        self._nearness, self._covariance = (nearness + change[6:]).clip(0.05, 3), posterior[6:, 6:]
        return step.twist + change[:6], shift + jacobian @ change

    def age(self, twist: np.ndarray, share: float) -> None:
        """After the step, that share of the stack is old."""
        self._lag = share * (self._lag + twist[:3]) @ cv2.Rodrigues(twist[3:])[0]

    def _jacobian(self, twist: np.ndarray) -> np.ndarray:
        """(N, 2, 6 + N): the shift by the twist and by the inverse depths, whose errors have built up over the lag."""
        moved = self._moved(twist)
        by_position, by_turn = self._nearness[:, None] * np.eye(3)[:, None], np.cross(np.eye(3)[:, None], moved)
        pushes = np.array([*by_position, *by_turn, np.broadcast_to(self._lag + twist[:3], moved.shape)])
        slopes = ((self._project(moved + _NUDGE * pushes) - self._project(moved)) / _NUDGE).transpose(1, 2, 0)
        return np.concatenate([slopes[..., :6], slopes[..., 6:] * np.eye(len(_GRID))[:, None]], axis=-1)

    def _lucas_kanade(self, expected: np.ndarray, seen: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, 2, 2) structure tensors and (N, 2) right-hand sides, for shifts in pixels of the whole image."""
        smooth, residual = (cv2.GaussianBlur(image, (7, 7), BLUR) for image in (expected, seen - expected))
        x, y = (cv2.Sobel(smooth, cv2.CV_32F, *order, ksize=1, scale=0.25) for order in ((1, 0), (0, 1)))
        (down, across), u, v = self._tents[len(seen)], x * trust, y * trust
        sums = (down.T @ np.array([u * x, u * y, v * y, u * residual, v * residual]) @ across).reshape(5, -1).T
        return sums[:, [[0, 1], [1, 2]]], sums[:, 3:]

    def _moved(self, twist: np.ndarray) -> np.ndarray:
        return self._rays @ cv2.Rodrigues(twist[3:])[0].T + np.outer(self._nearness, twist[:3])

    def _project(self, points: np.ndarray) -> np.ndarray:
        ahead = np.maximum(points.reshape(-1, 3), (-np.inf, -np.inf, 0.1))
        return self._camera.project(ahead).reshape(*points.shape[:-1], 2) * self._scale


def _tents(pixels: int, nodes: int) -> np.ndarray:
    """(pixels, nodes) weights of linear interpolation."""
    places = (np.arange(pixels) + 0.5) / pixels * (nodes - 1)
    return np.maximum(1 - np.abs(places[:, None] - np.arange(nodes)), 0).astype(np.float32)
