"""A polished floor, which mirrors what is in view dimly and out of focus, but lamps brightly."""

import cv2
import numpy as np

SHARPNESS = 80  # pixels: reflections are as sharp as an image this wide
GLARE = 700  # the grey level that a burning lamp would have, if there were one so high


def add_gloss(
    image: np.ndarray, on_floor: np.ndarray, gloss: float, pixel_from_mirrored: np.ndarray, textures: list[np.ndarray]
) -> None:
    """In place. Of the faces' mirror images, given by (N, 3, 3) homographies, later ones hide earlier."""
    left, top, width, height = cv2.boundingRect(on_floor)
    columns, rows = (-(-side * SHARPNESS // image.shape[1]) for side in (width, height))
    x, y = columns / width, rows / height
    shrink = np.array([[x, 0, x * (0.5 - left) - 0.5], [0, y, y * (0.5 - top) - 0.5], [0, 0, 1]])
    mirror = np.zeros((rows, columns, 3), np.uint8)
    for homography, texture in zip(shrink @ pixel_from_mirrored, textures, strict=True):
        matrix = homography / (texture.shape[1] - 1, texture.shape[0] - 1, 1)
        cv2.warpPerspective(texture, matrix, (columns, rows), mirror, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT)
    sheen = cv2.LUT(mirror, (gloss * np.r_[np.arange(255), GLARE]).astype(np.uint8))
    sheen = cv2.resize(cv2.GaussianBlur(sheen, (3, 3), 0), (width, height))
    area = np.s_[top : top + height, left : left + width]
    cv2.copyTo(cv2.addWeighted(image[area], 1 - gloss, sheen, 1, 0), on_floor[area], image[area])
