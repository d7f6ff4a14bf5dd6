"""Bytes to pixels, for files, bags and nodes alike. An image is (H, W) grey or (H, W, 3) BGR, uint8 or uint16."""

import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from duskloc.errors import DusklocError

MAX_SIDE = 8192  # pixels
MAX_IMAGE_BYTES = 256 * 2**20
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")

Buffer = bytes | bytearray | memoryview | np.ndarray


class _Layout(NamedTuple):
    dtype: str
    channels: int
    to_bgr: int | None = None
    rows: float = 1  # rows of the buffer to one of the image


# OpenCV names a Bayer pattern by its second row's second and third pixels; ROS by the top-left four.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_LAYOUTS = {
    name.format(bits): _Layout(f"u{bits // 8}", channels, to_bgr)
    for bits in (8, 16)
    for name, channels, to_bgr in [
        ("mono{}", 1, None),
        ("{}uc1", 1, None),
        ("bgr{}", 3, None),
        ("{}uc3", 3, None),
        ("rgb{}", 3, cv2.COLOR_RGB2BGR),
        ("bgra{}", 4, cv2.COLOR_BGRA2BGR),
        ("{}uc4", 4, cv2.COLOR_BGRA2BGR),
        ("rgba{}", 4, cv2.COLOR_RGBA2BGR),
        *((f"bayer_{order}{{}}", 1, code) for order, code in _BAYER.items()),
    ]
} | {
    "yuv422": _Layout("u1", 2, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": _Layout("u1", 2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": _Layout("u1", 2, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": _Layout("u1", 2, cv2.COLOR_YUV2BGR_YUY2),
    "nv21": _Layout("u1", 1, cv2.COLOR_YUV2BGR_NV21, rows=1.5),
    "nv12": _Layout("u1", 1, cv2.COLOR_YUV2BGR_NV12, rows=1.5),
}
_DEPTH_LAYOUTS = {"16uc1": _Layout("u2", 1), "mono16": _Layout("u2", 1), "32fc1": _Layout("f4", 1)}
_ORIENTATION = 274  # the EXIF tag
_DEPTH_HEADER_BYTES = 12  # compressed_depth_image_transport: an int32 and two float32 before the PNG or RVL


def decode_raw(data: Buffer, height: int, width: int, step: int, encoding: str, is_bigendian: int) -> np.ndarray:
    """The pixels of a `sensor_msgs/Image`. Where nothing needs converting, the result is a view of `data`."""
    layout = _LAYOUTS.get(encoding.lower())
    if layout is None:
        raise DusklocError(f"unknown image encoding {encoding!r}; publish mono, rgb, bgr, Bayer, yuv422 or nv21")
    pixels = _unpack(data, height, width, step, layout, is_bigendian)
    try:
        return pixels if layout.to_bgr is None else cv2.cvtColor(pixels, layout.to_bgr)
    except cv2.error as error:
        raise DusklocError(f"a {encoding} image cannot be {width}×{height}") from error


def decode_compressed(data: Buffer, format: str = "") -> np.ndarray:
    """The pixels of a `sensor_msgs/CompressedImage`, whose format reads `jpg` or `rgb8; jpeg compressed bgr8`."""
    image = _decompress(data, f"an image of format {format!r}")
    original, _, stored = format.lower().partition(";")
    if image.ndim == 2 and original.startswith("bayer") and original in _LAYOUTS:
        return decode_raw(image, image.shape[0], image.shape[1], image.strides[0], original, False)
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 and "compressed rgb" in stored else image


def decode_raw_depth(data: Buffer, height: int, width: int, step: int, encoding: str, is_bigendian: int) -> np.ndarray:
    """Metres, 0 where unknown, of a depth `Image`: millimetres as integers or metres as floats (REP 118)."""
    layout = _DEPTH_LAYOUTS.get(encoding.lower())
    if layout is None:
        raise DusklocError(f"unknown depth encoding {encoding!r}; record 16UC1 or 32FC1")
    depth = _unpack(data, height, width, step, layout, is_bigendian)
    return depth / np.float32(1000) if layout.dtype == "u2" else np.nan_to_num(depth, posinf=0, neginf=0)


def decode_compressed_depth(data: Buffer, format: str) -> np.ndarray:
    """Metres, 0 where unknown, of a plain PNG or of the `compressedDepth` transport's."""
    what = f"a depth image of format {format!r}"
    if "compressedDepth" not in format:
        return _decompress(data, what) / np.float32(1000)
    depth = (_decode_rvl if format.endswith("rvl") else _decompress)(data[_DEPTH_HEADER_BYTES:], what)
    if not format.startswith("32FC1"):
        return depth / np.float32(1000)
    scale, shift = np.frombuffer(data, "<f4", count=2, offset=4)  # floats travel as quantized inverse depth
    return np.where(depth > 0, scale / (depth - shift), 0).astype(np.float32)


def read_image(path: Path) -> np.ndarray:
    """The pixels as stored: an EXIF rotation is not applied, because a calibration describes the sensor."""
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise DusklocError(f"{path} is over the limit of {MAX_IMAGE_BYTES >> 20} MB for an image")
        return _decompress(path.read_bytes(), str(path))
    except OSError as error:
        raise DusklocError(f"cannot read {path}: {error.strerror}") from error


def read_upright(path: Path) -> np.ndarray:
    """A photograph as a viewer shows it, with its EXIF orientation applied."""
    image, orientation = read_image(path), 1
    with warnings.catch_warnings(), suppress(Exception):  # the pixels are good even where the EXIF is not
        warnings.simplefilter("ignore")
        with Image.open(path) as file:
            orientation = int(file.getexif().get(_ORIENTATION, 1))
    return _turn(image, orientation)


def encoding_of(image: np.ndarray) -> str:
    return f"{'mono' if image.ndim == 2 else 'bgr'}{8 * image.itemsize}"


def binning(image: np.ndarray, pixels: int = 320 * 240) -> int:
    """The side of the largest squares that leave, when averaged, that many pixels: by default, an extractor's."""
    return max(1, int((image.shape[0] * image.shape[1] / pixels) ** 0.5))


def to_grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def to_uint8(image: np.ndarray) -> np.ndarray:
    """A 16-bit image is scaled so that its highlights become white: a dark one keeps every level that it has."""
    if image.dtype == np.uint8:
        return image
    white = np.percentile(image[::4, ::4], 99)  # not the maximum, which one lamp or hot pixel would set
    return cv2.convertScaleAbs(image, alpha=255 / max(float(white), 1))


def check_size(width: int, height: int, what: str = "an image") -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise DusklocError(f"{what} is {width}×{height}; each side must be from 1 to {MAX_SIDE} pixels")


def _unpack(data: Buffer, height: int, width: int, step: int, layout: _Layout, is_bigendian: int) -> np.ndarray:
    """Drops the padding at the end of each row, and brings the bytes into this machine's order."""
    check_size(width, height)
    dtype = np.dtype(layout.dtype).newbyteorder(">" if is_bigendian else "<")
    rows, row_bytes = int(height * layout.rows), width * layout.channels * dtype.itemsize
    buffer = np.frombuffer(data, np.uint8)
    if step < row_bytes or len(buffer) < rows * step:
        raise DusklocError(
            f"a {width}×{height} image is short: it has {len(buffer)} bytes in rows of {step}, "
            f"and needs {rows} rows of at least {row_bytes}"
        )
    packed = np.ascontiguousarray(buffer[: rows * step].reshape(rows, step)[:, :row_bytes])
    pixels = packed.view(dtype).astype(layout.dtype, copy=False)
    return pixels if layout.channels == 1 else pixels.reshape(rows, width, layout.channels)


def _decompress(data: Buffer, what: str) -> np.ndarray:
    buffer = np.frombuffer(data, np.uint8)
    damaged = f"{what} is damaged, or is not an 8- or 16-bit JPEG, PNG, TIFF, BMP, WebP or PNM image"
    try:  # Pillow reads the header alone, so that a huge image is refused before OpenCV allocates it
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = Image.open(io.BytesIO(buffer.data))
            applied = int(header.getexif().get(_ORIENTATION, 1)) if header.format == "TIFF" else 1
    except Image.DecompressionBombError as error:
        raise DusklocError(f"{what} is over the limit of {MAX_SIDE} pixels a side") from error
    except Exception as error:  # each of its formats fails in its own way
        raise DusklocError(damaged) from error
    check_size(*header.size, what)
    try:
        image = cv2.imdecode(buffer, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error as error:
        raise DusklocError(damaged) from error
    if image is None or image.dtype not in (np.uint8, np.uint16):
        raise DusklocError(damaged)
    return _turn(image, {6: 8, 8: 6}.get(applied, applied))  # back: OpenCV turns a TIFF whatever it is told


def _turn(image: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (2, 4, 5, 7):
        image = image[:, ::-1]
    return np.ascontiguousarray(np.rot90(image, {3: 2, 4: 2, 5: 1, 6: 3, 7: 3, 8: 1}.get(orientation, 0)))


def _decode_rvl(data: Buffer, what: str) -> np.ndarray:
    """Wilson's "Fast Lossless Depth Image Compression": a count of zeros, a count of others, their steps, and again."""
    try:
        words = np.frombuffer(data, "<u4")
        width, height = words[:2].tolist()
        check_size(width, height, what)
        # A number is three bits a nibble, lowest first; a nibble's fourth bit says that more follow.
        nibbles = (words[2:, None] >> np.arange(28, -1, -4, dtype=np.uint32)).ravel() & 15
        starts = np.append(0, np.flatnonzero(nibbles < 8) + 1)
        places = np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))
        numbers = np.add.reduceat((nibbles[: starts[-1]] & 7) << 3 * places, starts[:-1]) & 0xFFFFFFFF
        is_known, is_step = np.zeros(width * height, bool), np.zeros(len(numbers), bool)
        pixel = index = 0
        while pixel < len(is_known):
            zeros, others = numbers[index : index + 2].tolist()
            pixel, index = pixel + zeros + others, index + 2 + others
            is_known[pixel - others : pixel] = is_step[index - others : index] = True
        if pixel > len(is_known) or index > len(numbers):
            raise ValueError("a run is too long")
        depth, steps = np.zeros(len(is_known), np.uint16), numbers[is_step]
        depth[is_known] = np.cumsum((steps >> 1) ^ -(steps & 1))  # the lowest bit is the sign
    except (ValueError, IndexError) as error:
        raise DusklocError(f"{what} is damaged") from error
    return depth.reshape(height, width)
