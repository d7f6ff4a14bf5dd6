"""A noiseless pinhole image. Each visible face is one perspective warp; openings decide what is visible."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from math import floor, hypot, log, log2
from typing import NamedTuple

import cv2
import numpy as np

from duskloc.camera import Camera
from duskloc.geometry import Pose
from duskloc.sim.building import STOREY, Building
from duskloc.sim.canvas import TEXELS_PER_METRE
from duskloc.sim.gloss import add_gloss
from duskloc.sim.lighting import light_at, lit_texture
from duskloc.sim.people import FIGURE_SIZE, Person, figure
from duskloc.sim.surfaces import Face, Space, upright

FARTHEST = 25.0  # metres: beyond, a corridor is black, so that a frame costs the same in any building
NUDGE = (1.3e-7, 1.7e-7, 1.9e-7)  # metres: keeps a camera out of the very plane of an opening
# (u, v, 1) / depth of a face's point, times these rows, is positive inside the face's four edges.
EDGES = np.array([[1.0, 0, 0], [-1, 0, 1], [0, 1, 0], [0, -1, 1]])
CORNERS = np.array([[0.0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])  # a face's, as columns
FLOOR = 255  # the label of the floor's pixels
Area = tuple[slice, slice]
Spans = tuple[np.ndarray, np.ndarray]  # the first and the last column covered in each row


class _Patch(NamedTuple):
    """A face in view."""

    space: Space
    number: int
    face_from_pixel: np.ndarray
    spans: Spans

    @property
    def face(self) -> Face:
        return self.space.faces[self.number]


class Raster:
    """The clean pinhole image from one pose, and its inverse depth."""

    def __init__(self, building: Building, pinhole: Camera, map_from_camera: Pose, night: bool) -> None:
        shape = pinhole.height, pinhole.width
        self.image: np.ndarray = np.zeros((*shape, 3), np.uint8)
        self.nearness: np.ndarray = np.zeros(shape, np.float32)
        self._building, self._night = building, night
        self._pixel_from_ray = pinhole.matrix @ map_from_camera[:3, :3].T
        self._whole = np.zeros(pinhole.height, np.int16), np.full(pinhole.height, pinhole.width - 1, np.int16)
        eye = map_from_camera[:3, 3] + NUDGE
        self._storey = int(eye[2] // STOREY)
        self._eye = eye - (0, 0, self._storey * STOREY)
        if start := building.space_at(eye):
            self._draw_building(start)

    def draw_person(self, person: Person) -> None:
        chest = np.array([person.x, person.y, 1.2])
        distance, space = hypot(*(chest - self._eye)[:2]), self._building.space_at(chest)
        if distance < 0.3 or space is None:
            return
        x, y, _ = (self._eye - chest) / distance
        half = np.array([-y, x]) * FIGURE_SIZE[0] / 2
        face = upright(chest[:2] - half, chest[:2] + half, 0, FIGURE_SIZE[1], "person")
        for _, face_from_pixel, spans in self._in_view(face.frame[None], self._whole):
            area, near, mask = self._uncovered(face_from_pixel, spans)
            if mask.any():
                texels_a_pixel = TEXELS_PER_METRE * distance / np.linalg.norm(self._pixel_from_ray[1])
                texture = cv2.GaussianBlur(figure(person.seed, person.stance), (0, 0), 0.4 * texels_a_pixel)
                colours = np.empty((*near.shape, 3), np.uint8)
                _warp(texture, face_from_pixel, (area[1].start, area[0].start), colours)
                mask &= cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY) > 25
                light = light_at(self._building, space, chest, np.array([x, y, 0]), self._night)
                cv2.copyTo(cv2.convertScaleAbs(colours, alpha=min(float(light), 1) ** 0.5), mask, self.image[area])
                cv2.copyTo(near, mask, self.nearness[area])

    def _draw_building(self, start: Space) -> None:
        labels = np.zeros(self.nearness.shape, np.uint8)
        drawn: list[_Patch] = []  # all but floors
        for patch in self._visible(start):
            area, near, mask = self._uncovered(patch.face_from_pixel, patch.spans)
            if cv2.countNonZero(mask):
                cv2.copyTo(self._colours(patch, area, *cv2.minMaxLoc(near, mask)[:2]), mask, self.image[area])
                cv2.copyTo(near, mask, self.nearness[area])
                on_floor = patch.face.kind == "floor"
                cv2.copyTo(np.full_like(mask, FLOOR if on_floor else len(drawn) % FLOOR), mask, labels[area])
                drawn += [] if on_floor else [patch]
        if self._building.style.gloss and drawn and (floors := labels == FLOOR).any():
            self._mirror(drawn, floors.view(np.uint8))
        borders = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        cv2.copyTo(cv2.GaussianBlur(self.image, (3, 3), 0), borders, self.image)  # smooths the steps between faces

    def _visible(self, start: Space) -> Iterator[_Patch]:
        """Found by looking through opening after opening. In each space, furniture comes before the walls."""
        windows = [(start, self._whole)]
        for space, window in windows:
            for number, face_from_pixel, spans in reversed(self._in_view(space.frames, window)):
                face = space.faces[number]
                if face.kind != "opening":
                    yield _Patch(space, number, face_from_pixel, spans)
                elif np.linalg.norm(face.frame[:, 2] - self._eye) < FARTHEST:
                    windows.append((self._building.spaces[face.leads_to], spans))

    def _in_view(self, frames: np.ndarray, window: Spans) -> list[tuple[int, np.ndarray, Spans]]:
        """Those of (N, 3, 3) faces that show through the window, each with its number, homography and pixels."""
        height, width = self.nearness.shape
        frames = frames - np.outer(self._eye, (0, 0, 1))
        pixel_from_face = self._pixel_from_ray @ frames
        x, y, depth = np.moveaxis(pixel_from_face @ CORNERS, 1, 0)
        beyond = np.array([x < -depth, x > width * depth, y < -depth, y > height * depth]).all(-1).any(0)
        numbers = np.flatnonzero((np.linalg.det(frames) > 0) & ~beyond)
        homographies = np.linalg.inv(pixel_from_face[numbers])
        a, b, c = np.moveaxis(EDGES @ homographies, -1, 0)[..., None]  # (faces, 4, 1): inside, a x + b y + c >= 0
        crossings = (b * np.arange(height) + c) / -np.where(a == 0, 1e-30, a)
        firsts = np.ceil(np.where(a >= 0, crossings, 0).max(1) - 1e-6).clip(window[0], width).astype(np.int16)
        lasts = np.floor(np.where(a < 0, crossings, width).min(1) + 1e-6).clip(-1, window[1]).astype(np.int16)
        return [
            (int(numbers[k]), homographies[k], (firsts[k], lasts[k])) for k in np.flatnonzero((firsts <= lasts).any(1))
        ]

    def _uncovered(self, face_from_pixel: np.ndarray, spans: Spans) -> tuple[Area, np.ndarray, np.ndarray]:
        """A face's bounding box and, within it, its inverse depth and the mask of where nothing hides it."""
        first, last = spans
        rows = np.flatnonzero(first <= last)
        top, bottom, left, right = int(rows[0]), int(rows[-1]) + 1, int(first[rows].min()), int(last[rows].max()) + 1
        area = np.s_[top:bottom, left:right]
        x, y = np.arange(left, right, dtype=np.int16), np.arange(top, bottom, dtype=np.int16)[:, None]
        a, b, c = face_from_pixel[2].astype(np.float32)
        near = a * x + (b * y + c)
        mask = (x >= first[top:bottom, None]) & (x <= last[top:bottom, None]) & (near > self.nearness[area])
        return area, near, mask.view(np.uint8)

    def _colours(self, patch: _Patch, area: Area, far: float, near: float) -> np.ndarray:
        """A face in strips of like depth, each from a texture as fine as it can show without aliasing."""
        rows, columns = area
        height, width = rows.stop - rows.start, columns.stop - columns.start
        colours = np.empty((height, width, 3), np.uint8)
        (ux, uy, u0), (vx, vy, v0), (wx, wy, w0) = patch.face_from_pixel.tolist()
        sideways = abs(wx) * width > abs(wy) * height
        length = width if sideways else height
        strips = min(1 + int(log(near / far) / log(1.6)), length)
        for start, end in pairwise(length * strip // strips for strip in range(strips + 1)):
            left, top, right, bottom = (start, 0, end, height) if sideways else (0, start, width, end)
            x, y = columns.start + (left + right - 1) / 2, rows.start + (top + bottom - 1) / 2
            w = min(max(wx * x + wy * y + w0, far), near)
            u, v = (min(max(value / w, 0), 1) for value in (ux * x + uy * y + u0, vx * x + vy * y + v0))
            texture = self._texture(patch, w / hypot(ux - u * wx, uy - u * wy), w / hypot(vx - v * wx, vy - v * wy))
            _warp(
                texture,
                patch.face_from_pixel,
                (columns.start + left, rows.start + top),
                colours[top:bottom, left:right],
            )
        return colours

    def _texture(self, patch: _Patch, *pixels: float) -> np.ndarray:
        """For a face that spans that many pixels across and down."""
        sides = zip(patch.face.size, pixels, strict=True)
        halvings = (min(max(floor(log2(side * TEXELS_PER_METRE / span) + 0.3), 0), 9) for side, span in sides)
        return _texture(self._building, patch.space, patch.number, self._storey, self._night, *halvings)

    def _mirror(self, patches: list[_Patch], on_floor: np.ndarray) -> None:
        frames = np.array([patch.face.frame for patch in patches]) * [[1], [1], [-1]] - np.outer(self._eye, (0, 0, 1))
        distances = np.linalg.norm(frames @ (0.5, 0.5, 1), axis=1)
        order = np.lexsort((-distances, [patch.face.kind not in ("wall", "ceiling") for patch in patches]))
        textures = [self._texture(patches[k], 32, 32) for k in order]
        add_gloss(self.image, on_floor, self._building.style.gloss, self._pixel_from_ray @ frames[order], textures)


def _warp(texture: np.ndarray, face_from_pixel: np.ndarray, corner: tuple[int, int], colours: np.ndarray) -> None:
    """Fills `colours`, a part of the image that has its top-left `corner` there."""
    rows, columns = texture.shape[:2]
    to_texels = np.array([[columns, 0, -0.5], [0, rows, -0.5], [0, 0, 1]])
    matrix = to_texels @ face_from_pixel @ [[1, 0, corner[0]], [0, 1, corner[1]], [0, 0, 1]]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cv2.warpPerspective(texture, matrix, colours.shape[1::-1], colours, flags, cv2.BORDER_REPLICATE)


@lru_cache(maxsize=1536)
def _texture(
    building: Building, space: Space, number: int, storey: int, night: bool, across: int, down: int
) -> np.ndarray:
    """A face's texture, halved that many times in each direction."""
    if not across and not down:
        return lit_texture(building, space, number, storey, night)
    narrower, lower = across >= down, down >= across
    finer = _texture(building, space, number, storey, night, across - narrower, down - lower)
    return cv2.resize(finer, (max(finer.shape[1] >> narrower, 2), max(finer.shape[0] >> lower, 2)))
