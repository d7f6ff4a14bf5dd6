"""A calibrated camera: pixels to rays and back. Pixel (0, 0) is the centre of the top-left pixel, as in OpenCV."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from duskloc.errors import DusklocError

# How many each model takes. OpenCV's rational model may go on with four thin-prism terms and the sensor's two tilts.
COEFFICIENTS = {"plumb_bob": (5, 4), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_WIDEST_ANGLE = np.radians(85)  # from the axis; rays beyond it meet the plane z = 1 too far out to be of use
_TANGENTIAL_ROUNDS = 6  # each one cuts the error by a factor of 20 or more on real lenses
_PIXEL_TOLERANCE = 0.01


@dataclass(frozen=True)
class Camera:
    """Intrinsics of the image as it arrives, after any binning and cropping."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"  # or rational_polynomial, equidistant
    distortion: tuple[float, ...] = ()  # in OpenCV's order; empty means all zero
    skew: float = 0.0  # K[0, 1] over fx

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(map(float, np.ravel(self.distortion))))
        if self.model not in COEFFICIENTS:
            raise DusklocError(f"unknown distortion model {self.model!r}; use {', '.join(COEFFICIENTS)}")
        if self.distortion and len(self.distortion) not in COEFFICIENTS[self.model]:
            expected = COEFFICIENTS[self.model][0]
            raise DusklocError(f"{self.model} takes {expected} distortion coefficients, not {len(self.distortion)}")
        if not np.isfinite([self.fx, self.fy, self.cx, self.cy, self.skew, *self.distortion]).all():
            raise DusklocError("the calibration holds a value that is not a finite number")
        if min(self.width, self.height, self.fx, self.fy) <= 0:
            raise DusklocError("the calibration's image size and focal lengths must be above zero")

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, self.skew * self.fx, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    @property
    def focal(self) -> float:
        return (self.fx + self.fy) / 2

    @property
    def is_pinhole(self) -> bool:
        return self.model != "equidistant" and not any(self.distortion) and not self.skew

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) points on the plane z = 1 of the optical frame; NaN where the lens model has no such ray."""
        distorted = (np.asarray(pixels, float).reshape(-1, 2) - (self.cx, self.cy)) / (self.fx, self.fy)
        if self.is_pinhole:
            return distorted
        rays = self._lens.undistort(distorted @ (1, 1j), _PIXEL_TOLERANCE / self.focal)
        return np.column_stack([rays.real, rays.imag])

    def project(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) pixels of (N, 3) points in front of the camera, given in the optical frame.

        NaN for a point so far off the axis that the lens model would fold it back into the image.
        """
        plane = points[:, :2] / points[:, 2:]
        if not self.is_pinhole:
            distorted = self._lens.distort(plane @ (1, 1j))
            plane = np.column_stack([distorted.real, distorted.imag])
        return plane * (self.fx, self.fy) + (self.cx, self.cy)

    @property
    def _lens(self) -> "_Lens":
        return _shared_lens(self.model, self.distortion, self.skew)


class _Lens:
    """Distortion on the plane z = 1, whose points are written x + iy.

    OpenCV's own inverse returns a wrong ray, with no sign of it, where its iteration does not converge.
    """

    def __init__(self, model: str, distortion: tuple[float, ...], skew: float) -> None:
        k = (*distortion, *[0.0] * 14)
        self.is_fisheye = model == "equidistant"
        self.numerator = [k[3], k[2], k[1], k[0], 1] if self.is_fisheye else [k[4], k[1], k[0], 1]
        self.denominator = [k[7], k[6], k[5], 1] if model == "rational_polynomial" else [1]
        self.tangential = 0j if self.is_fisheye else complex(k[3], k[2])
        self.prism = complex(k[8], k[10]), complex(k[9], k[11])
        self.sensor = np.array([[1, skew, 0], [0, 1, 0], [0, 0, 1]]) @ _tilt(*k[12:14]) if skew or any(k[12:]) else None

        # The radial part as a table, out to where it stops rising: beyond that it describes no real lens.
        radii = np.tan(np.linspace(0, _WIDEST_ANGLE, 4096))
        bent = radii * self._magnification(radii)
        rising = np.append(np.diff(bent) > 0, False).argmin() + 1
        self.radii, self.bent_radii = radii[:rising], bent[:rising]

    def distort(self, points: np.ndarray) -> np.ndarray:
        distorted = self._bend(points)
        return distorted if self.sensor is None else _warp(self.sensor, distorted)

    def undistort(self, distorted: np.ndarray, tolerance: float) -> np.ndarray:
        if self.sensor is not None:
            distorted = _warp(np.linalg.inv(self.sensor), distorted)
        points = np.zeros_like(distorted)
        for _ in range(_TANGENTIAL_ROUNDS if self.tangential or any(self.prism) else 1):
            radial = distorted - self._decentring(points)
            bent = np.maximum(np.abs(radial), 1e-12)
            points = radial * (np.interp(bent, self.bent_radii, self.radii) / bent)
        return np.where(np.abs(self._bend(points) - distorted) < tolerance, points, complex(np.nan, np.nan))

    def _bend(self, points: np.ndarray) -> np.ndarray:
        radii = np.abs(points)
        distorted = points * self._magnification(radii) + self._decentring(points)
        return np.where(radii <= self.radii[-1], distorted, complex(np.nan, np.nan))

    def _magnification(self, radii: np.ndarray) -> np.ndarray:
        radii = np.maximum(radii, 1e-12)
        ideal = np.arctan(radii) if self.is_fisheye else radii
        return ideal / radii * np.polyval(self.numerator, ideal**2) / np.polyval(self.denominator, ideal**2)

    def _decentring(self, points: np.ndarray) -> np.ndarray:
        """OpenCV's (2 p1 xy + p2 (r² + 2x²), p1 (r² + 2y²) + 2 p2 xy), and its (s1 r² + s2 r⁴, s3 r² + s4 r⁴)."""
        squared = points * points.conj()
        prism = squared * (self.prism[0] + self.prism[1] * squared) if any(self.prism) else 0
        return 2 * self.tangential * squared + self.tangential.conjugate() * points**2 + prism


def _tilt(about_x: float, about_y: float) -> np.ndarray:
    """The homography of a sensor that is not square to the lens, as OpenCV defines it."""
    (cos_x, cos_y), (sin_x, sin_y) = np.cos([about_x, about_y]), np.sin([about_x, about_y])
    return np.array([[cos_x, 0, 0], [-sin_x * sin_y, cos_y, 0], [sin_y, -cos_y * sin_x, cos_y * cos_x]])


def _warp(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y, w = homography @ [points.real, points.imag, np.ones(len(points))]
    return x / w + 1j * (y / w)


_shared_lens = lru_cache(maxsize=64)(_Lens)
