"""Painted surfaces. Each is drawn from its own random stream, so that none repeats, with corners at several scales."""

import cv2
import numpy as np

TEXELS_PER_METRE = 200


def paint(kind: str, width: float, height: float, rng: np.random.Generator, tint: np.ndarray) -> np.ndarray:
    """The BGR reflectance of a face of that size in metres. `tint` is the colour of the walls around it."""
    canvas = _Canvas(width, height, rng)
    painters = {"wall": _wall, "floor": _floor, "ceiling": _ceiling, "shelves": _shelves, "cabinet": _cabinet}
    painters.get(kind, _crate)(canvas, tint)
    return cv2.multiply(canvas.image, canvas.mottle(), scale=1 / 240)


class _Canvas:
    """Draws in metres from the top-left corner."""

    def __init__(self, width: float, height: float, rng: np.random.Generator) -> None:
        self.width, self.height, self.rng = width, height, rng
        self.image = np.zeros((*(max(2, round(side * TEXELS_PER_METRE)) for side in (height, width)), 3), np.uint8)

    def area(self, x: float, y: float, width: float, height: float) -> np.ndarray:
        left, top, right, bottom = (max(0, round(v * TEXELS_PER_METRE)) for v in (x, y, x + width, y + height))
        return self.image[top:bottom, left:right]

    def fill(self, colour: np.ndarray | float, area: np.ndarray | None = None) -> None:
        area = self.image if area is None else area
        if area.size:
            cv2.rectangle(area, (0, 0), area.shape[1::-1], np.broadcast_to(colour, 3).tolist(), cv2.FILLED)

    def colours(self, count: int, low: float = 25, high: float = 240) -> np.ndarray:
        return np.clip(self.rng.uniform(low, high, (count, 1)) * self.rng.uniform(0.8, 1.15, (count, 3)), 0, 255)

    def scatter(self, area: np.ndarray, density: float, size: float, low: float = 25, high: float = 240) -> None:
        """Irregular quadrilaterals about `size` across, `density` to the square metre."""
        count = self.rng.poisson(density * area.size / 3 / TEXELS_PER_METRE**2)
        angles = self.rng.uniform(0, 7, (count, 1)) + (np.arange(4) + self.rng.uniform(0, 0.9, (count, 4))) * np.pi / 2
        radii = size * TEXELS_PER_METRE * self.rng.uniform(0.25, 0.8, (count, 4, 1))
        centres = self.rng.uniform(0, area.shape[1::-1], (count, 1, 2))
        shapes = (16 * (centres + radii * np.stack([np.cos(angles), np.sin(angles)], -1))).astype(np.int32)
        for shape, colour in zip(shapes, self.colours(count, low, high).tolist(), strict=True):
            cv2.fillPoly(area, [shape], colour, cv2.LINE_AA, shift=4)

    def picture(self, x: float, y: float, width: float, height: float) -> None:
        self.fill(self.colours(1, 20, 80)[0], self.area(x, y, width, height))
        inside = self.area(x + 0.025, y + 0.025, width - 0.05, height - 0.05)
        self.fill(self.colours(1, 90)[0], inside)
        for density, size in (14, 0.35), (35, 0.15), (70, 0.06):
            self.scatter(inside, density, size)

    def notice(self, x: float, y: float, width: float, height: float) -> None:
        """A sheet with rows of dashes for words."""
        self.fill(self.colours(1, 215, 255)[0], self.area(x, y, width, height))
        pitch = self.rng.uniform(0.04, 0.08)
        for row in np.arange(y + 0.03, y + height - pitch, pitch):
            for start, end in np.sort(self.rng.uniform(0.02, width - 0.02, 6)).reshape(3, 2):
                self.fill(40, self.area(x + start, row, end - start, pitch / 2))

    def mottle(self) -> np.ndarray:
        rows, columns = self.image.shape[:2]
        coarse = self.rng.integers(228, 252, (rows // 24 + 2, columns // 24 + 2), np.uint8)
        return cv2.cvtColor(cv2.resize(coarse, (columns, rows)), cv2.COLOR_GRAY2BGR)


def _wall(canvas: _Canvas, tint: np.ndarray) -> None:
    rng, width, height = canvas.rng, canvas.width, canvas.height
    canvas.fill(tint)
    for density, size, darkest in (1.0, 0.6, 130), (4, 0.2, 70), (12, 0.07, 25):
        canvas.scatter(canvas.image, density, size, darkest)
    if height < 1:
        return
    canvas.fill(tint / 3, canvas.area(0, height - 0.1, width, 0.1))
    x = 0.0
    while (x := x + rng.uniform(0.1, 0.5)) + (span := rng.uniform(0.45, 1.1)) < width:
        if span > 0.85 and rng.random() < 0.3:  # a closed door
            canvas.fill(45, canvas.area(x, height - 2.05, span, 2.05))
            canvas.fill(canvas.colours(1, 90, 160)[0], canvas.area(x + 0.05, height - 2, span - 0.1, 2))
            canvas.fill(230, canvas.area(x + 0.1, height - 1.05, 0.14, 0.035))
            canvas.notice(x + rng.uniform(0.15, 0.4), height - rng.uniform(1.5, 1.85), 0.35, 0.3)
        else:
            canvas.picture(x, top := rng.uniform(0.4, 1.0), span, tall := rng.uniform(0.45, 0.9))
            if rng.random() < 0.6:
                canvas.notice(x, top + tall + rng.uniform(0.08, 0.25), *rng.uniform(0.2, 0.42, 2))
        x += span


def _floor(canvas: _Canvas, tint: np.ndarray) -> None:
    canvas.fill(tint * 0.6)
    for density, size in (1.5, 0.7), (6, 0.25), (14, 0.09):
        canvas.scatter(canvas.image, density, size, 60, 180)


def _ceiling(canvas: _Canvas, tint: np.ndarray) -> None:
    canvas.fill(tint * 0.3 + 160)
    canvas.scatter(canvas.image, 1.5, 0.3, 150)


def _shelves(canvas: _Canvas, tint: np.ndarray) -> None:
    rng = canvas.rng
    canvas.fill(canvas.colours(1, 120, 190)[0])
    pitch = (canvas.height - 0.04) / max(1, round(canvas.height / rng.uniform(0.3, 0.45)))
    for y in np.arange(0.04, canvas.height - 0.1, pitch):
        canvas.fill(30, canvas.area(0.03, y, canvas.width - 0.06, pitch - 0.04))
        x = 0.04
        while x + (thickness := rng.uniform(0.03, 0.1)) < canvas.width - 0.04:
            tall = rng.uniform(0.4, 0.95) * (pitch - 0.04)
            book = canvas.area(x, y + pitch - 0.04 - tall, thickness, tall)
            canvas.fill(canvas.colours(1, 60)[0], book)
            canvas.scatter(book, 50, 0.05)
            x += thickness + rng.exponential(0.015)


def _cabinet(canvas: _Canvas, tint: np.ndarray) -> None:
    canvas.fill(canvas.colours(1, 90, 220)[0])
    for y in np.sort(canvas.rng.uniform(0.1, canvas.height - 0.1, 3)):
        canvas.fill(35, canvas.area(0, y, canvas.width, 0.015))
        canvas.fill(35, canvas.area(canvas.width * canvas.rng.uniform(0.2, 0.6), y + 0.06, 0.15, 0.03))
    canvas.scatter(canvas.image, 20, 0.11)


def _crate(canvas: _Canvas, tint: np.ndarray) -> None:
    canvas.fill(np.array([95, 140, 180]) * canvas.rng.uniform(0.7, 1.2))
    for density, size in (6, 0.3), (30, 0.09):
        canvas.scatter(canvas.image, density, size)
