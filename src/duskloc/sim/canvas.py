"""Drawing in metres, from a surface's top-left corner."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

TEXELS_PER_METRE = 200
_SHIFT = 4  # bits of a texel's fraction in OpenCV's coordinates
# Strokes through the keys of a telephone. OpenCV's own fonts differ from one version to the next.
_GLYPHS = {
    **{"A": "74269 46", "E": "3179 45", "I": "13 28 79", "O": "13971", "U": "1793", "H": "17 39 46", "L": "179"},
    **{"M": "71539", "P": "71364", "R": "71364 59", "S": "314697", "V": "183", "Z": "1379", "0": "13971", "1": "428"},
    **{"2": "136479", "3": "1397 56", "4": "146 39", "5": "314697", "6": "317964", "7": "138", "8": "13971 46"},
    "9": "641397",
}


class Canvas:
    def __init__(self, image: np.ndarray, rng: np.random.Generator) -> None:
        self.image, self.rng = image, rng
        self.height, self.width = (side / TEXELS_PER_METRE for side in image.shape[:2])

    @classmethod
    def blank(cls, width: float, height: float, rng: np.random.Generator) -> "Canvas":
        return cls(np.zeros((max(2, _texels(height)), max(2, _texels(width)), 3), np.uint8), rng)

    def part(self, x: float, y: float, width: float, height: float) -> "Canvas":
        """A window onto this canvas, cut off at its right and lower edges."""
        left, top = _texels(x), _texels(y)
        return Canvas(self.image[top : top + _texels(height), left : left + _texels(width)], self.rng)

    def inset(self, margin: float) -> "Canvas":
        return self.part(margin, margin, self.width - 2 * margin, self.height - 2 * margin)

    def cells(self, columns: int, rows: int) -> list["Canvas"]:
        width, height = self.width / columns, self.height / rows
        return [self.part(i * width, j * height, width, height) for j in range(rows) for i in range(columns)]

    def fill(self, colour: ArrayLike) -> "Canvas":
        if self.image.size:
            cv2.rectangle(self.image, (0, 0), self.image.shape[1::-1], _scalar(colour), cv2.FILLED)
        return self

    def polygon(self, corners: ArrayLike, colour: ArrayLike) -> None:
        if self.image.size:
            cv2.fillPoly(self.image, [_fixed(corners)], _scalar(colour), cv2.LINE_AA, _SHIFT)

    def stroke(self, points: ArrayLike, thickness: float, colour: ArrayLike) -> None:
        if self.image.size:
            pen = max(1, _texels(thickness))
            cv2.polylines(self.image, [_fixed(points)], False, _scalar(colour), pen, cv2.LINE_AA, _SHIFT)

    def disc(self, centre: ArrayLike, radius: float, colour: ArrayLike) -> None:
        angles = np.linspace(0, 2 * np.pi, 24)
        self.polygon(centre + radius * np.c_[np.cos(angles), np.sin(angles)], colour)

    def write(self, text: str, x: float, baseline: float, size: float, colour: ArrayLike) -> None:
        """`size` is the height of a letter."""
        for place, letter in enumerate(text):
            for keys in _GLYPHS[letter].split():
                rows, columns = np.divmod([int(key) - 1 for key in keys], 3)
                points = np.c_[0.85 * place + 0.26 * columns + 0.1, 0.5 * rows - 1] * size + (x, baseline)
                self.stroke(points, 0.12 * size, colour)

    def somewhere(self, count: int) -> np.ndarray:
        return self.rng.uniform(0, (self.width, self.height), (count, 2))

    def colour(self, low: float = 35, high: float = 225) -> np.ndarray:
        return np.minimum(self.rng.uniform(low, high) * self.rng.uniform(0.65, 1.25, 3), 240)

    def word(self, letters: int) -> str:
        return "".join(self.rng.choice(list("AEIOU" if k % 2 else "HLMPRSVZ")) for k in range(letters))


def _texels(metres: float) -> int:
    return max(0, round(metres * TEXELS_PER_METRE))


def _fixed(points: ArrayLike) -> np.ndarray:
    return (np.asarray(points) * (TEXELS_PER_METRE << _SHIFT)).astype(np.int32)


def _scalar(colour: ArrayLike) -> list[float]:
    return np.full(3, colour, float).tolist()
