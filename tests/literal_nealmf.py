"""NEALMF's equations written out pixel by pixel, in float64, to hold the fast code to."""

from itertools import product

import numpy as np


def each_pixel(shape, formula):
    return np.array([[formula(y, x) for x in range(shape[1])] for y in range(shape[0])])


def normalize(grey):
    """Eq. 1"""
    low, high = grey.min(), grey.max()
    return each_pixel(grey.shape, lambda y, x: (grey[y, x] - low) / (high - low))


def curve(level):
    """Eq. 2"""
    return each_pixel(
        level.shape, lambda y, x: ((level[y, x] ** 0.24 + (1 - level[y, x])) * 0.5 + level[y, x] ** 2) / 2
    )


def surround(grey, scale):
    """Eqs. 3 to 5, with the image mirrored at its edges. The Gaussian is a product of one for each axis."""
    reach = 3 * scale
    gaussian = np.exp(-(np.arange(-reach, reach + 1.0) ** 2) / scale**2)
    gaussian /= gaussian.sum()
    padded = np.pad(grey, reach, "symmetric")
    down = np.array([gaussian @ padded[y : y + len(gaussian)] for y in range(len(grey))])
    return each_pixel(grey.shape, lambda y, x: gaussian @ down[y, x : x + len(gaussian)])


def contrast(lifted, grey):
    """Eqs. 6 and 7"""
    blurs = [surround(grey, scale) for scale in (5, 20, 240)]
    return each_pixel(grey.shape, lambda y, x: sum(255 * lifted[y, x] ** (f[y, x] / grey[y, x]) / 3 for f in blurs))


def colour(bright, grey, image):
    """Eq. 8"""
    return each_pixel(grey.shape, lambda y, x: bright[y, x] * image[y, x] / grey[y, x]).clip(0, 255)


def balance(plane, green):
    """Eqs. 9 to 14"""
    matrix = [[(plane**2).sum(), plane.sum()], [(plane**2).max(), plane.max()]]
    delta, gamma = np.linalg.solve(matrix, [green.sum(), green.max()])
    return (delta * plane**2 + gamma * plane).clip(0, 255)


def eainda(image):
    grey = image @ [0.114, 0.587, 0.299]
    blue, green, red = colour(contrast(curve(normalize(grey)), grey), grey, image).transpose(2, 0, 1)
    return np.dstack([balance(blue, green), green, balance(red, green)])


def low_pass(plane):
    """Eq. 15"""
    rows, columns = plane.shape
    gains = each_pixel(
        plane.shape, lambda u, v: np.exp(-((u - rows // 2) ** 2 + (v - columns // 2) ** 2) / (2 * 60**2))
    )
    return np.fft.ifft2(np.fft.ifftshift(np.fft.fftshift(np.fft.fft2(plane)) * gains)).real


def non_local_means(image, patch, search):
    """Eqs. 16 to 19, for (H, W, channels)."""
    half, reach = patch // 2, search // 2
    padded = np.pad(image, [(half + reach,) * 2] * 2 + [(0, 0)], "reflect")

    def estimate(y, x):
        others = [padded[y + v : y + v + patch, x + u : x + u + patch] for v, u in product(range(search), repeat=2)]
        distances = ((others - others[len(others) // 2]) ** 2).mean((1, 2, 3))
        weights = np.exp(-distances / 3**2)
        return weights @ np.array(others)[:, half, half] / weights.sum()

    return each_pixel(image.shape, estimate)


def unsharp(plane):
    """Eq. 20, with k = 1 and a Gaussian of one pixel."""
    kernel = each_pixel((9, 9), lambda y, x: np.exp(-((y - 4) ** 2 + (x - 4) ** 2) / 2))
    padded = np.pad(plane, 4, "reflect")
    blurred = each_pixel(plane.shape, lambda y, x: (kernel * padded[y : y + 9, x : x + 9]).sum() / kernel.sum())
    return (plane + (plane - blurred)).clip(0, 255)
