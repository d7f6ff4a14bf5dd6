"""Images of a building. Each visible face is one perspective warp; openings decide what is visible."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from math import ceil, hypot, log, log2

import cv2
import numpy as np

from duskloc.camera import Camera
from duskloc.geometry import Pose
from duskloc.sim.building import Building
from duskloc.sim.lighting import lit_texture
from duskloc.sim.sensor import Light, expose
from duskloc.sim.surfaces import Space

WIDEST_RAY = 3.0  # tangent of the angle off the axis beyond which a fisheye's image is black
FARTHEST = 25.0  # metres: beyond, a corridor is black, so that a frame costs the same in any building
NUDGE = (1.3e-7, 1.7e-7, 1.9e-7)  # metres: keeps a camera out of the very plane of an opening
# (u, v, 1) / depth of a face's point, times these rows, is positive inside the face's four edges.
EDGES = np.array([[1.0, 0, 0], [-1, 0, 1], [0, 1, 0], [0, -1, 1]])
Spans = tuple[np.ndarray, np.ndarray]  # the first and the last column covered in each row


class Renderer:
    def __init__(self, building: Building, camera: Camera) -> None:
        self.building, self.camera = building, camera
        self._pinhole, self._lens = _pinhole_behind(camera)

    def __call__(self, map_from_camera: Pose, light: Light = "lit", noise_seed: int = 0) -> np.ndarray:
        """The uint8 BGR image. From inside a wall or from outside the building, only noise is seen."""
        return self.with_depth(map_from_camera, light, noise_seed)[0]

    def with_depth(
        self, map_from_camera: Pose, light: Light = "lit", noise_seed: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The image, and its float32 depth in metres along z, which is 0 where nothing is seen."""
        image, nearness = self._draw(map_from_camera, night=light == "lamps")
        if self._lens is not None:
            image = cv2.remap(image, self._lens, None, cv2.INTER_LINEAR)
            nearness = cv2.remap(nearness, self._lens, None, cv2.INTER_NEAREST)
        depth = np.divide(1, nearness, out=nearness, where=nearness > 0)
        return expose(image, light, np.random.default_rng(noise_seed)), depth

    def _draw(self, map_from_camera: Pose, night: bool) -> tuple[np.ndarray, np.ndarray]:
        """The clean pinhole image and its inverse depth."""
        height, width = self._pinhole.height, self._pinhole.width
        image, nearness = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.float32)
        labels = np.zeros((height, width), np.uint8)
        eye = map_from_camera[:3, 3] + NUDGE
        if (start := self.building.space_at(eye)) is None:
            return image, nearness
        faces = self._visible(start, eye, self._pinhole.matrix @ map_from_camera[:3, :3].T)
        for label, (space, number, face_from_pixel, (first, last)) in enumerate(faces):
            rows = np.flatnonzero(first <= last)
            top, bottom, left, right = rows[0], rows[-1] + 1, first[rows].min(), last[rows].max() + 1
            area = np.s_[top:bottom, left:right]
            x, y = np.arange(left, right, dtype=np.int16), np.arange(top, bottom, dtype=np.int16)[:, None]
            a, b, c = face_from_pixel[2].astype(np.float32)
            near = a * x + (b * y + c)
            mask = ((x >= first[top:bottom, None]) & (x <= last[top:bottom, None]) & (near > nearness[area])).view(
                np.uint8
            )
            if mask.any():
                shifted = face_from_pixel @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
                nearest, farthest = cv2.minMaxLoc(near, mask)[1::-1]
                colours = self._warp((space, number, night), shifted, near.shape, farthest, nearest)
                cv2.copyTo(colours, mask, image[area])
                cv2.copyTo(near, mask, nearness[area])
                cv2.copyTo(np.full_like(mask, label % 256), mask, labels[area])
        borders = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        cv2.copyTo(cv2.GaussianBlur(image, (3, 3), 0), borders, image)  # smooths the steps between faces
        return image, nearness

    def _visible(
        self, start: Space, eye: np.ndarray, pixel_from_ray: np.ndarray
    ) -> Iterator[tuple[Space, int, np.ndarray, Spans]]:
        """Faces in view, each with its homography and its pixels, found by looking through opening after opening."""
        y, width = np.arange(self._pinhole.height), self._pinhole.width
        windows = [(start, np.zeros_like(y), np.full_like(y, width - 1))]
        for space, window_first, window_last in windows:
            frames = np.array([face.frame for face in space.faces])
            frames[:, :, 2] -= eye
            facing = np.flatnonzero(np.linalg.det(frames) > 0)
            homographies = np.linalg.inv(pixel_from_ray @ frames[facing])
            a, b, c = np.moveaxis(EDGES @ homographies, -1, 0)[..., None]  # (faces, 4, 1): inside, a x + b y + c >= 0
            crossings = (b * y + c) / -np.where(a == 0, 1e-30, a)
            firsts = np.ceil(np.where(a >= 0, crossings, 0).max(1) - 1e-6).clip(window_first, width).astype(np.int16)
            lasts = np.floor(np.where(a < 0, crossings, width).min(1) + 1e-6).clip(-1, window_last).astype(np.int16)
            for index in np.flatnonzero((firsts <= lasts).any(1)):
                face = space.faces[facing[index]]
                if face.kind != "opening":
                    yield space, int(facing[index]), homographies[index], (firsts[index], lasts[index])
                elif np.linalg.norm(face.frame[:, 2] - eye) < FARTHEST:
                    windows.append((self.building.spaces[face.leads_to], firsts[index], lasts[index]))

    def _warp(
        self, face: tuple[Space, int, bool], homography: np.ndarray, shape: tuple[int, ...], far: float, near: float
    ) -> np.ndarray:
        """A face's colours, in strips of like depth, each from a texture as fine as it can show without aliasing."""
        height, width = shape
        colours = np.empty((height, width, 3), np.uint8)
        (ux, uy, u0), (vx, vy, v0), (wx, wy, w0) = homography.tolist()
        sideways = abs(wx) * width > abs(wy) * height
        length = width if sideways else height
        strips = min(1 + int(log(near / far) / log(1.6)), length)
        for start, end in pairwise(length * strip // strips for strip in range(strips + 1)):
            left, top, right, bottom = (start, 0, end, height) if sideways else (0, start, width, end)
            x, y = (left + right - 1) / 2, (top + bottom - 1) / 2
            w = min(max(wx * x + wy * y + w0, far), near)
            u, v = (min(max(value / w, 0), 1) for value in (ux * x + uy * y + u0, vx * x + vy * y + v0))
            pixels_across = w / hypot(ux - u * wx, uy - u * wy), w / hypot(vx - v * wx, vy - v * wy)
            texture = _texture(self.building, *face, *(min(max(ceil(log2(n) - 0.3), 1), 11) for n in pixels_across))
            rows, columns = texture.shape[:2]
            to_texels = np.array([[columns, 0, -0.5], [0, rows, -0.5], [0, 0, 1]])
            matrix = to_texels @ homography @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
            flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (right - left, bottom - top)
            cv2.warpPerspective(texture, matrix, size, colours[top:bottom, left:right], flags, cv2.BORDER_REPLICATE)
        return colours


_full_texture = lru_cache(maxsize=192)(lit_texture)


@lru_cache(maxsize=768)
def _texture(building: Building, space: Space, number: int, night: bool, across: int, down: int) -> np.ndarray:
    """A face's texture with at most 2^across by 2^down texels."""
    full = _full_texture(building, space, number, night)
    size = min(2**across, full.shape[1]), min(2**down, full.shape[0])
    return full if size == full.shape[1::-1] else cv2.resize(full, size, interpolation=cv2.INTER_AREA)


def _pinhole_behind(camera: Camera) -> tuple[Camera, np.ndarray | None]:
    """A pinhole camera that sees all that `camera` sees, and where in its image each of `camera`'s pixels lies."""
    if camera.model != "equidistant" and not any(camera.distortion):
        return camera, None
    pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), -1).reshape(-1, 2)
    rays = camera.unproject(pixels.astype(float))
    seen = (np.abs(rays) < WIDEST_RAY).all(1)
    positions = rays * (camera.fx, camera.fy)
    low, high = np.floor(positions[seen].min(0)) - 1, np.ceil(positions[seen].max(0)) + 1
    width, height = (int(side) + 1 for side in high - low)
    pinhole = replace(camera, width=width, height=height, cx=-low[0], cy=-low[1], model="plumb_bob", distortion=())
    lens = np.where(seen[:, None], positions - low, -9).astype(np.float32)
    return pinhole, lens.reshape(camera.height, camera.width, 2)
