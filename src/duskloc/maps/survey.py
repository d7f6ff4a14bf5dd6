"""What a map keeps of its recordings: enough to compute its features again."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from duskloc.camera import Camera
from duskloc.errors import DusklocError
from duskloc.images import decode_compressed, to_uint8
from duskloc.types import Frame

PACKED_BYTES = 40_000  # for a keyframe's image and depth together
IMAGE_PIXELS, DEPTH_PIXELS = 848 * 480, 160 * 120  # larger ones are reduced to this
QUALITIES = [20, 30, 40, 50, 60, 70, 75, 80, 85, 90, 95, 98]
NEAREST, DEPTH_STEP = 0.01, 0.002  # depth code n > 0 stands for NEAREST * exp(n * DEPTH_STEP) metres


@dataclass(frozen=True)
class Rig:
    """How keyframes were taken."""

    width: int
    height: int
    camera: Camera | None
    mask: str = ""  # the file of `features.mask`, in base64
    name: str = ""  # as in `Frame.camera_name`


@dataclass(frozen=True, eq=False)
class Survey:
    stamps: np.ndarray  # (K,) int64
    map_from_cameras: np.ndarray  # (K, 4, 4), as they were given
    rigs: tuple[Rig, ...]  # one a keyframe
    images: Sequence[bytes]  # from `pack_image`
    depths: Sequence[bytes]  # from `pack_depth`
    odom_from_cameras: np.ndarray | None = None
    base_from_cameras: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.stamps)

    def frame(self, keyframe: int) -> Frame:
        """At the size that it was taken at, so that its calibration holds."""
        rig, image = self.rigs[keyframe], _decode(self.images[keyframe], "jpeg")
        if image.shape[:2] != (rig.height, rig.width):
            image = cv2.resize(image, (rig.width, rig.height), interpolation=cv2.INTER_CUBIC)
        return Frame(int(self.stamps[keyframe]), image, rig.camera, rig.name)

    def depth(self, keyframe: int) -> np.ndarray | None:
        if not (packed := self.depths[keyframe]):
            return None
        codes = _decode(packed, "png")
        return np.where(codes, NEAREST * np.exp(codes * DEPTH_STEP), 0).astype(np.float32)


def pack_image(image: np.ndarray, budget: int) -> bytes:
    """The best JPEG that fits in `budget` bytes."""
    image, pixels = to_uint8(image), IMAGE_PIXELS
    while True:
        reduced, best, qualities = _reduce(image, pixels, cv2.INTER_AREA), b"", QUALITIES
        while qualities:
            middle = len(qualities) // 2
            packed = cv2.imencode(".jpg", reduced, [cv2.IMWRITE_JPEG_QUALITY, qualities[middle]])[1].tobytes()
            if len(packed) <= budget:
                best, qualities = packed, qualities[middle + 1 :]
            else:
                qualities = qualities[:middle]
        if best:
            return best
        pixels //= 2


def pack_depth(depth: np.ndarray | None) -> bytes:
    """A 16-bit PNG, true to a thousandth of the distance; empty for no depth."""
    if depth is None:
        return b""
    depth = _reduce(depth, DEPTH_PIXELS, cv2.INTER_NEAREST_EXACT)  # a mean would invent surfaces at edges
    known = np.where(np.isfinite(depth) & (depth > NEAREST), depth, NEAREST)
    codes = np.rint(np.log(known / NEAREST) / DEPTH_STEP).astype(np.uint16)
    return cv2.imencode(".png", codes, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1].tobytes()


def _reduce(image: np.ndarray, pixels: int, interpolation: int) -> np.ndarray:
    height, width = image.shape[:2]
    scale = (pixels / (height * width)) ** 0.5
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(image, size, interpolation=interpolation) if scale < 1 else image


def _decode(packed: bytes, format_: str) -> np.ndarray:
    try:
        return decode_compressed(packed, format_)
    except DusklocError as error:
        raise DusklocError(f"a keyframe of the map is damaged ({error}); build the map again") from error
