"""What a map keeps of its recordings: enough to compute its features again."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from duskloc.camera import Camera
from duskloc.errors import DusklocError
from duskloc.files.images import decode_compressed, to_grey, to_uint8
from duskloc.maps.lazy import Lazy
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
    is_blanked: bool = False  # whether what the mask hides has been taken out of the stored images
    solved: Camera | None = None  # the calibration that the images called for, where it is not `camera`

    def has_taken(self, frame: Frame) -> bool:
        """Whether the frame is of this camera. A robot's only camera has no name."""
        is_named_alike = self.name == frame.camera_name or not (self.name and frame.camera_name)
        is_calibrated_alike = frame.camera in (self.camera, self.solved or self.camera)
        return is_named_alike and is_calibrated_alike and frame.image.shape[:2] == (self.height, self.width)


@dataclass(frozen=True, eq=False)
class Survey:
    stamps: np.ndarray  # (K,) int64
    map_from_cameras: np.ndarray  # (K, 4, 4), as they were given; NaN where they were not
    rigs: tuple[Rig, ...]  # one a keyframe
    images: Sequence[bytes]  # from `pack_image`; empty where the picture has been taken out
    depths: Sequence[bytes]  # from `pack_depth`
    odom_from_cameras: np.ndarray  # (K, 4, 4); NaN where it was not recorded
    base_from_cameras: np.ndarray  # likewise

    def __len__(self) -> int:
        return len(self.stamps)

    def only(self, keyframes: np.ndarray) -> "Survey":
        rigs = tuple(self.rigs[k] for k in keyframes)
        images, depths = (Lazy.of(blobs, keyframes) for blobs in (self.images, self.depths))
        poses = (each[keyframes] for each in (self.odom_from_cameras, self.base_from_cameras))
        return Survey(self.stamps[keyframes], self.map_from_cameras[keyframes], rigs, images, depths, *poses)

    def blanked(self, mask: str = "") -> "Survey":
        """With no pixel that a rig's mask hides. A `mask` takes the place of them all."""
        changed = {
            rig: replace(rig, mask=mask or rig.mask, is_blanked=bool(mask or rig.mask)) for rig in set(self.rigs)
        }

        def packed(k: int) -> tuple[bytes, bytes]:
            image, depth, old = self.images[k], self.depths[k], self.rigs[k]
            if not image or changed[old] == old:
                return image, depth
            frame, metres = self.frame(k).image, self.depth(k)
            return pack(*_hidden(frame, metres, old.mask), changed[old].mask)

        images, depths = Lazy(len(self), lambda k: packed(k)[0]), Lazy(len(self), lambda k: packed(k)[1])
        return replace(self, rigs=tuple(changed[rig] for rig in self.rigs), images=images, depths=depths)

    def without_pictures(self, keyframes: np.ndarray) -> "Survey":
        """Of the keyframes in a mask. Depth is a picture too."""

        def kept(blobs: Sequence[bytes]) -> Lazy[bytes]:
            return Lazy(len(self), lambda k: b"" if keyframes[k] else blobs[k])

        return replace(self, images=kept(self.images), depths=kept(self.depths))

    def frame(self, keyframe: int) -> Frame:
        """At the size that it was taken at, so that its calibration holds."""
        if not (packed := self.images[keyframe]):
            raise DusklocError(f"the map holds no picture of keyframe {keyframe}")
        rig, image = self.rigs[keyframe], _decode(packed, "jpeg")
        if image.shape[:2] != (rig.height, rig.width):
            image = cv2.resize(image, (rig.width, rig.height), interpolation=cv2.INTER_CUBIC)
        return Frame(int(self.stamps[keyframe]), image, rig.solved or rig.camera, rig.name)

    def depth(self, keyframe: int) -> np.ndarray | None:
        if not (packed := self.depths[keyframe]):
            return None
        codes = _decode(packed, "png")
        return np.where(codes, NEAREST * np.exp(codes * DEPTH_STEP), 0).astype(np.float32)


def pack(image: np.ndarray, depth: np.ndarray | None, mask: str) -> tuple[bytes, bytes]:
    """A keyframe's image and depth, without what the `mask` of its `Rig` hides."""
    image, depth = _hidden(image, depth, mask)
    packed = pack_depth(depth)
    return pack_image(image, max(PACKED_BYTES - len(packed), PACKED_BYTES // 2)), packed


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


def _hidden(image: np.ndarray, depth: np.ndarray | None, mask: str) -> tuple[np.ndarray, np.ndarray | None]:
    if not mask:
        return image, depth
    shown, image = shown_pixels(mask, *image.shape[:2]), image.copy()
    image[~shown] = cv2.mean(image, shown.view(np.uint8))[0]  # black would make strong corners along the edge
    return image, None if depth is None else np.where(shown_pixels(mask, *depth.shape), depth, 0)


@lru_cache(8)
def shown_pixels(mask: str, height: int, width: int) -> np.ndarray:
    """(H, W): the pixels that no black part of the mask touches."""
    try:
        hidden = to_grey(decode_compressed(base64.b64decode(mask))) == 0
    except (DusklocError, ValueError) as error:
        raise DusklocError("the map's mask is damaged; rebuild the map with --features.mask FILE") from error
    return cv2.resize(hidden.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA) < 1e-4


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
