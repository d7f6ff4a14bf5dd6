"""How many frames' light an image lacks, from a sparse sample of it."""

import cv2
import numpy as np

from duskloc.files.images import binning, to_grey

ROWS, COLUMNS = 15, 20  # of the patches in the sample
GRAIN = 0.035  # noise, as a share of the scene's range of brightness, that the extractor does not mind
_HAAR = np.array([[1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], np.float32).T / 2


def exposures_wanted(image: np.ndarray) -> float:
    """1 or less if there is light enough. Noise is judged on 2×2 bins, as demosaicing and JPEG smooth finer noise."""
    side, height, width = 4 * binning(image), image.shape[0] // ROWS, image.shape[1] // COLUMNS
    if side > min(height, width):
        return 0.0
    cells = image[: ROWS * height, : COLUMNS * width].reshape(ROWS, height, COLUMNS, width, *image.shape[2:])
    patches = to_grey(cells[:, :side, :, :side].reshape(ROWS * side, COLUMNS * side, *image.shape[2:]))
    quarters = cv2.resize(patches.astype(np.float32), (2 * COLUMNS, 2 * ROWS), interpolation=cv2.INTER_AREA)
    quarters = quarters.reshape(ROWS, 2, COLUMNS, 2).swapaxes(1, 2).reshape(-1, 4)
    noise = (np.median(np.abs(quarters @ _HAAR)) / 0.6745) ** 2
    scene = quarters.mean(1).var() - noise / 4
    return float(noise / (GRAIN**2 * 16 * max(scene, 0.01 * noise, 1e-9)))
