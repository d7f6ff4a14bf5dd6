import json
import struct
import subprocess
import zlib
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from duskloc.errors import DusklocError
from duskloc.files import images
from recorded import RAW_ENCODINGS, encode

RAMPS = np.dstack([*np.mgrid[40:88, 150:214], np.full((48, 64), 110)]).astype(np.uint8)  # unlike in each channel


def test_padding_at_the_end_of_rows_is_dropped():
    image = np.random.default_rng(0).integers(0, 256, (5, 641, 3), np.uint8)
    rows = np.pad(encode(image, "rgb8"), [(0, 0), (0, 1984 - 641 * 3)], constant_values=7)
    np.testing.assert_array_equal(images.decode_raw(rows.tobytes(), 5, 641, 1984, "rgb8", 0), image)


@pytest.mark.parametrize("order", "<>")
def test_either_byte_order_gives_the_same_pixels(order):
    image = np.random.default_rng(0).integers(0, 2**16, (4, 6), np.uint16)
    decoded = images.decode_raw(image.astype(f"{order}u2").tobytes(), 4, 6, 12, "mono16", order == ">")
    np.testing.assert_array_equal(decoded, image)
    assert decoded.dtype == np.uint16 and images.encoding_of(decoded) == "mono16"


@pytest.mark.parametrize(("size", "step"), [(71, 18), (72, 17), (0, 0)])
def test_a_short_buffer_is_refused(size, step):
    with pytest.raises(DusklocError, match="6×4 image is short"):
        images.decode_raw(bytes(size), 4, 6, step, "bgr8", 0)


@pytest.mark.parametrize("encoding", RAW_ENCODINGS)
def test_every_encoding_gives_the_same_picture(encoding):
    rows = np.pad(encode(RAMPS, encoding), [(0, 0), (0, 8)])
    decoded = images.decode_raw(rows.tobytes(), 48, 64, rows.shape[1], encoding, 0)
    expected = RAMPS if decoded.ndim == 3 else images.to_grey(RAMPS)
    assert (decoded.ndim == 2) == (encoding in ("mono8", "8UC1"))
    np.testing.assert_allclose(decoded, expected.astype(int), atol=3)


@pytest.mark.parametrize(
    ("format", "stored", "suffix"),
    [
        ("jpg", RAMPS, ".jpg"),
        ("png", RAMPS, ".png"),
        ("rgb8; jpeg compressed bgr8", RAMPS, ".jpg"),
        ("rgb8; png compressed rgb8", RAMPS[..., ::-1], ".png"),
        ("bayer_grbg8; png compressed ", encode(RAMPS, "bayer_grbg8"), ".png"),
        ("bgra8; png compressed bgra8", cv2.cvtColor(RAMPS, cv2.COLOR_BGR2BGRA), ".png"),
    ],
)
def test_compressed_images(format, stored, suffix):
    decoded = images.decode_compressed(cv2.imencode(suffix, stored)[1].tobytes(), format)
    np.testing.assert_allclose(decoded, RAMPS.astype(int), atol=5)


BRIDGE = """
import json, sys, numpy
from cv_bridge import CvBridge
from sensor_msgs.msg import Image
bridge, answers = CvBridge(), []
for fields, wanted in json.load(sys.stdin):
    image = bridge.imgmsg_to_cv2(Image(**dict(fields, data=bytes(fields["data"]))), wanted)
    message = bridge.cv2_to_imgmsg(image, wanted)
    answers.append([image.tolist(), list(message.data), message.height, message.width, message.step])
print(json.dumps(answers))
"""


def test_the_decoder_agrees_with_cv_bridge_in_both_directions():
    python = "/usr/bin/python3"  # cv_bridge comes with the system, and is built against the system's NumPy
    probe = [python, "-c", "import cv_bridge, sensor_msgs.msg"]
    if not Path(python).exists() or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("the system's Python has no cv_bridge")
    picture, cases = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), []
    for encoding in ("bgr8", "rgb8", "rgba8", "bgra8", "mono8", "yuv422", *RAW_ENCODINGS[-4:]):
        rows = encode(picture, encoding)
        data = {"data": rows.ravel().tolist(), "height": 6, "width": 8, "step": rows.shape[1], "encoding": encoding}
        cases.append((data, "mono8" if encoding == "mono8" else "bgr8"))
    run = subprocess.run([python, "-c", BRIDGE], input=json.dumps(cases), capture_output=True, text=True, check=True)
    for (fields, wanted), (theirs, data, *size) in zip(cases, json.loads(run.stdout), strict=True):
        ours = images.decode_raw(**fields | {"data": bytes(fields["data"])}, is_bigendian=0)
        assert ours.tolist() == theirs == images.decode_raw(bytes(data), *size, wanted, 0).tolist(), fields["encoding"]
        assert (images.encoding_of(ours), ours.tobytes()) == (wanted, bytes(data))


def test_an_unknown_encoding_is_named():
    with pytest.raises(DusklocError, match="'yuv9000'"):
        images.decode_raw(bytes(48), 4, 6, 12, "yuv9000", 0)
    with pytest.raises(DusklocError, match="'h264'"):
        images.decode_compressed(bytes(48), "h264")


def test_any_message_gives_an_image_or_a_refusal():
    random, decoded = np.random.default_rng(0), 0
    for _ in range(600):
        height, width, step, size = random.integers(0, [6, 6, 24, 160]).tolist()
        try:
            image = images.decode_raw(bytes(size), height, width, step, str(random.choice(RAW_ENCODINGS)), 0)
        except DusklocError:
            continue
        assert image.shape[:2] == (height, width)
        decoded += 1
    assert decoded > 50


def test_a_dark_sixteen_bit_image_keeps_its_levels_beside_a_hot_pixel():
    image = np.tile(np.arange(121, dtype=np.uint16), (40, 1))
    image[0, 0] = 65535
    reduced = images.to_uint8(image)
    assert reduced.dtype == np.uint8 and len(np.unique(reduced[1])) == 121 and reduced[1, -1] == 255


def test_depth_in_each_transport_is_in_metres():
    metres = np.array([[0.5, 0], [2.25, 4]], np.float32)
    millimetres = (1000 * metres).astype(np.uint16)
    with_nan = np.where(metres > 0, metres, np.float32("nan"))
    inverse = np.where(metres > 0, 10100 / with_nan - 1009, 0).round().astype(np.uint16)
    header = struct.pack("<iff", 0, 10100, -1009)
    png, inverse_png = (cv2.imencode(".png", image)[1].tobytes() for image in (millimetres, inverse))
    for depth in (
        images.decode_raw_depth(millimetres.tobytes(), 2, 2, 4, "16UC1", 0),
        images.decode_raw_depth(with_nan.tobytes(), 2, 2, 8, "32FC1", 0),
        images.decode_compressed_depth(png, "16UC1; png compressed "),
        images.decode_compressed_depth(header + png, "16UC1; compressedDepth png"),
        images.decode_compressed_depth(header + inverse_png, "32FC1; compressedDepth"),
    ):
        assert depth.dtype == np.float32
        np.testing.assert_allclose(depth, metres, atol=1e-3)


@pytest.mark.parametrize("side", [8193, 12_000, 60_000])
def test_a_huge_image_is_refused_by_its_header(side):
    png = bytearray(cv2.imencode(".png", RAMPS)[1])
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(DusklocError, match="8192"):
        images.decode_compressed(png, "png")
    with pytest.raises(DusklocError, match="8192"):
        images.decode_raw(b"", side, side, side, "mono8", 0)


def test_files_that_cannot_be_read_are_named(tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "cut.png").write_bytes(cv2.imencode(".png", RAMPS)[1][:80].tobytes())
    (tmp_path / "cut.jpg").write_bytes(cv2.imencode(".jpg", RAMPS)[1][:300].tobytes())
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(images.MAX_IMAGE_BYTES + 1)
    causes = {"empty": "damaged", "cut": "damaged", "huge": "limit of 256 MB", "absent": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(DusklocError, match=f"{name}.png.*{cause}"):
            images.read_image(tmp_path / f"{name}.png")
    with pytest.raises(DusklocError, match="damaged"):
        images.read_image(tmp_path / "cut.jpg")


def rvl(depth):
    """Written from the paper's description, one number at a time."""
    numbers, previous = [0] if depth.flat[0] else [], 0
    for is_known, group in groupby(depth.ravel().tolist(), bool):
        numbers.append(len(run := list(group)))
        for value in run if is_known else ():
            numbers.append(2 * abs(value - previous) - (value < previous))
            previous = value
    digits = ""
    for number in [*numbers, 0]:
        *lower, highest = (int(digit) for digit in reversed(f"{number:o}"))
        digits += "".join(f"{digit + 8:x}" for digit in lower) + str(highest)
    words = [int(digits[start : start + 8].ljust(8, "0"), 16) for start in range(0, len(digits), 8)]
    return bytes(12) + np.array([*depth.shape[::-1], *words], "<u4").tobytes()


@pytest.mark.parametrize("known", [0, 0.5, 0.97, 1])
def test_rvl_depth_is_lossless_and_a_cut_one_is_refused(known):
    random, format_ = np.random.default_rng(0), "16UC1; compressedDepth rvl"
    depth = random.integers(1, 2**16, (24, 33)) * (random.random((24, 33)) < known)
    np.testing.assert_allclose(images.decode_compressed_depth(data := rvl(depth), format_), depth / 1000, rtol=1e-6)
    with pytest.raises(DusklocError, match="damaged"):
        images.decode_compressed_depth(data[: max(len(data) // 8 * 4, 20)], format_)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_orientation_tag_is_applied_only_when_asked_for(tmp_path, suffix, orientation):
    picture = Image.fromarray(RAMPS[..., ::-1])
    picture.getexif()[274] = orientation
    picture.save(file := tmp_path / f"photo{suffix}", exif=picture.getexif())
    np.testing.assert_array_equal(images.read_image(file), RAMPS)
    np.testing.assert_array_equal(images.read_upright(file)[..., ::-1], ImageOps.exif_transpose(picture))
