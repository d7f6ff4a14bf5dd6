"""Two clean views of one scene, and where each pixel of the first lies in the second.

Photographs give real texture, and renders give parallax and a lamp that burns out what is near.
"""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from duskloc import sim
from duskloc.files.images import read_image, to_uint8
from duskloc.geometry import Pose, advance, invert, roll_of, transform
from duskloc.sim.routes import follow
from duskloc.train.features.lighting import polygon

CROP = 160  # pixels as the network sees them; scenes are drawn at twice that
UNSEEN = 9.0  # far outside [-1, 1]
_LONGEST_SIDE = 640
_FIRST_BUILDING = 1_000_000  # a seed that no test or benchmark reaches
_CAMERA = sim.pinhole(2 * CROP, 2 * CROP, 40)  # a crop of a usual lens
_AXIS = (np.arange(CROP) + 0.5) * 2 / CROP - 1
_PIXELS = np.stack([*np.meshgrid(_AXIS, _AXIS), np.ones((CROP, CROP))], -1)  # homogeneous, in [-1, 1] coordinates


class Scene(NamedTuple):
    first: np.ndarray  # (2 CROP, 2 CROP) BGR
    second: np.ndarray
    twins: np.ndarray  # (CROP, CROP, 2): the first view's pixels in the second, in [-1, 1] coordinates, or `UNSEEN`
    roll: float  # radians from the first to the second


def photographed(photos: list[Path], rng: np.random.Generator) -> Scene:
    photo, daring = pick(photos, rng), rng.choice([1, 1, 1.6])
    photo_from_scene = framing(photo, rng)
    viewpoints = viewpoint(rng, daring), viewpoint(rng, daring, rolls=rng.random() < 0.3)
    first, second = (crop(photo, photo_from_scene @ each) for each in viewpoints)
    for bgr in first, second:
        if rng.random() < 0.2:  # a nearer object covers a part
            mask = cv2.fillPoly(np.zeros(bgr.shape[:2], np.uint8), [polygon(len(bgr), 0.25, rng)], 1)
            cv2.copyTo(cv2.resize(pick(photos, rng), mask.shape, interpolation=cv2.INTER_NEAREST), mask, bgr)
    (a, b, _), (c, d, _), _ = second_from_first = np.linalg.inv(viewpoints[1]) @ viewpoints[0]
    return Scene(first, second, _on_plane(_PIXELS @ second_from_first.T), np.arctan2(c - b, a + d))


def rendered(building: int, rng: np.random.Generator) -> Scene:
    """The second camera stands up to about a metre away, and turns to what the first looks at."""
    render, route = _building(building)
    here = advance(rng.choice(route) @ sim.MOUNTING, np.r_[0, 0, rng.normal(0, (0.2, 0.15, 0.15, 1.0))])
    first, depth = render.with_depth(here)
    there = advance(here, np.r_[rng.normal(0, (0.5, 0.5, 0.1)), 0, 0, 0])
    if not render.building.is_free(there[None, :2, 3], 0.2)[0]:
        there = here
    turn = np.cross(here[:3, 2], transform(here, np.array([0, 0, np.median(depth) + 0.1])) - there[:3, 3])
    there = advance(there, np.r_[0, 0, 0, turn / max(float(np.median(depth)), 1) + rng.normal(0, 0.06, 3)])
    second, second_depth = render.with_depth(there)
    if rng.random() < 0.4:
        second = _under_own_lamp(second, second_depth, rng)

    reach = CROP / _CAMERA.fx  # tangent of half the view
    points = transform(invert(there) @ here, _PIXELS * (reach, reach, 1) * depth[::2, ::2, None])
    twins = _on_plane(points) / reach
    behind = cv2.remap(second_depth, ((twins + 1) * CROP - 0.5).astype(np.float32), None, cv2.INTER_NEAREST)  # type: ignore[call-overload]
    twins[np.abs(behind - points[..., 2]) >= 0.05 * points[..., 2]] = UNSEEN
    up = np.array([0, 0, 1.0])
    return Scene(first, second, twins, roll_of(there, up) - roll_of(here, up))


def pick(photos: list[Path], rng: np.random.Generator) -> np.ndarray:
    return _load(photos[rng.integers(len(photos))])


def framing(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Photograph pixels from [-1, 1] coordinates of a random square in it, mirrored half of the time."""
    height, width = photo.shape[:2]
    half = min(height, width) * rng.uniform(0.2, 0.5)
    x, y = rng.uniform(half, width - half), rng.uniform(half, height - half)
    return np.array([[half * rng.choice([-1, 1]), 0, x], [0, half, y], [0, 0, 1]])


def viewpoint(rng: np.random.Generator, daring: float = 1.0, rolls: bool = False) -> np.ndarray:
    """A random homography near the identity: roll, zoom, slant, perspective and shift."""
    roll = _rotation(rng.normal(0, 1.5 if rolls else 0.12))
    axis = _rotation(rng.uniform(0, np.pi))
    slant, zoom = np.exp(rng.normal(0, (0.1 * daring, 0.22 * daring**0.5)))
    homography = np.eye(3)
    homography[:2, :2] = zoom * roll @ axis @ np.diag([slant, 1 / slant]) @ axis.T
    homography[:2, 2], homography[2, :2] = rng.normal(0, 0.2, 2), rng.normal(0, 0.06, 2)
    return homography


def crop(photo: np.ndarray, photo_from_view: np.ndarray) -> np.ndarray:
    size = 2 * CROP
    view_from_pixel = np.array([[2 / size, 0, 1 / size - 1], [0, 2 / size, 1 / size - 1], [0, 0, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warp = photo_from_view @ view_from_pixel
    return cv2.warpPerspective(photo, warp, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)


def _under_own_lamp(bgr: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Light falls with the square of the depth, so its gamma-encoded value falls about as the depth."""
    gains = np.median(depth) * rng.uniform(0.6, 1.5) / np.maximum(depth, 0.2)
    return cv2.convertScaleAbs(bgr * gains[..., None])


def _on_plane(points: np.ndarray) -> np.ndarray:
    return (points[..., :2] / np.maximum(points[..., 2:], 1e-3)).clip(-UNSEEN, UNSEEN)


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@lru_cache(maxsize=1)
def _building(number: int) -> tuple[sim.Renderer, Pose]:
    building = sim.Building(_FIRST_BUILDING + number, 1 + number % 2, plainness=number * 0.618 % 0.7)
    return sim.Renderer(building, _CAMERA), follow(sim.loop(building), 0.2, weave=0.1, phase=0)


@lru_cache(maxsize=2048)  # about 2 GB
def _load(path: Path) -> np.ndarray:
    photo = to_uint8(read_image(path))
    scale = _LONGEST_SIDE / max(photo.shape)
    photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return photo if photo.ndim == 3 else cv2.cvtColor(photo, cv2.COLOR_GRAY2BGR)
