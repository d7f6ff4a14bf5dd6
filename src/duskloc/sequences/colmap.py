"""A COLMAP sparse model, text or binary. Only its cameras and poses are read."""

import struct
from collections.abc import Iterator
from collections.abc import Sequence as Values
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from duskloc.calibration import Calibration
from duskloc.camera import Camera
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import invert, pose_from_tum
from duskloc.images import read_image
from duskloc.sequences.companions import with_companions
from duskloc.sequences.folders import natural_order, stamps_of
from duskloc.sequences.sequence import Sequence, Shot
from duskloc.textfiles import read_text

_MODELS = {  # COLMAP's name: its number in binary files, our model, and its parameters
    "SIMPLE_PINHOLE": (0, "plumb_bob", "f cx cy"),
    "PINHOLE": (1, "plumb_bob", "fx fy cx cy"),
    "SIMPLE_RADIAL": (2, "plumb_bob", "f cx cy k1"),
    "RADIAL": (3, "plumb_bob", "f cx cy k1 k2"),
    "OPENCV": (4, "plumb_bob", "fx fy cx cy k1 k2 p1 p2"),
    "OPENCV_FISHEYE": (5, "equidistant", "fx fy cx cy k1 k2 k3 k4"),
    "FULL_OPENCV": (6, "rational_polynomial", "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6"),
    "SIMPLE_RADIAL_FISHEYE": (8, "equidistant", "f cx cy k1"),
    "RADIAL_FISHEYE": (9, "equidistant", "f cx cy k1 k2"),
}
_POINT_BYTES = 24  # x, y and the id of a 3-D point
_MAX_TEXT_BYTES = 2**30  # images.txt lists every keypoint

View = tuple[str, int, Values[float]]  # an image's name, its camera, and `qw qx qy qz tx ty tz` of `camera_from_map`


def find_model(folder: Path) -> Path | None:
    """The `cameras` file of the model in a project's folder."""
    places = (folder / place / f"cameras.{kind}" for place in (".", "sparse", "sparse/0") for kind in ("bin", "txt"))
    return next((file for file in places if file.exists() and file.with_stem("images").exists()), None)


def open_colmap(folder: Path, cameras_file: Path, config: SourceConfig, truth: bool) -> Sequence:
    images_file = cameras_file.with_stem("images")
    try:
        cameras, views = (_read_binary if cameras_file.suffix == ".bin" else _read_text)(cameras_file, images_file)
        views.sort(key=lambda view: natural_order(Path(view[0])))
        values = np.array([view[2] for view in views], float)
        if not np.isfinite(values).all():
            raise ValueError("a pose is not finite")
        poses = invert(pose_from_tum(values[:, [4, 5, 6, 1, 2, 3, 0]]))
        calibrations = [Calibration(cameras[camera]) for _, camera, _ in views]
    except (ValueError, LookupError, struct.error) as error:
        raise DusklocError(f"the COLMAP model in {cameras_file.parent} is damaged or empty: {error}") from error
    model = cameras_file.resolve().parent
    places = [folder / "images", folder, *(parent / "images" for parent in list(model.parents)[:2])]
    root = next((place for place in places if any((place / name).exists() for name, *_ in views)), places[0])
    files = [root / name for name, *_ in views]
    stamps = stamps_of(files, config.rate)
    shots = [
        Shot(stamp, partial(read_image, file), calibration, pose if truth else None)
        for stamp, file, calibration, pose in zip(stamps, files, calibrations, poses, strict=True)
    ]
    return with_companions(folder, shots, config, truth)


def _camera(name: str, width: int, height: int, values: Values[float]) -> Camera:
    _, model, names = _model(name)
    given = dict(zip(names.split(), values, strict=True))
    order = {"plumb_bob": "k1 k2 p1 p2 k3", "equidistant": "k1 k2 k3 k4"}.get(model, "k1 k2 p1 p2 k3 k4 k5 k6")
    distortion = tuple(given.get(coefficient, 0.0) for coefficient in order.split())
    fx, fy = (given["f"], given["f"]) if "f" in given else (given["fx"], given["fy"])
    cx, cy = given["cx"] - 0.5, given["cy"] - 0.5  # COLMAP's first pixel has its centre at (0.5, 0.5)
    return Camera(width, height, fx, fy, cx, cy, model, distortion if any(distortion) else ())


def _model(name: str) -> tuple[int, str, str]:
    if name not in _MODELS:
        raise DusklocError(f"the COLMAP camera model {name} is not supported; run colmap image_undistorter first")
    return _MODELS[name]


def _read_text(cameras_file: Path, images_file: Path) -> tuple[dict[int, Camera], list[View]]:
    cameras = {}
    for line in _lines(cameras_file):
        number, name, width, height, *values = line.split()
        cameras[int(number)] = _camera(name.upper(), int(width), int(height), [float(value) for value in values])
    views: list[View] = []
    for line in _lines(images_file):
        words = line.split(maxsplit=9)
        if len(words) == 10 and "." not in words[0] and not _is_keypoints(words[9]):
            views.append((words[9], int(words[8]), [float(word) for word in words[1:8]]))
        elif not _is_keypoints(line):
            raise ValueError(f"{images_file.name} has the line {line[:60]!r}")
    return cameras, views


def _is_keypoints(text: str) -> bool:
    """Each image's line is followed by one of numbers alone, which may be empty or have been dropped."""
    return text.split(maxsplit=1)[0].strip("0123456789.e+-") == "" and text[-1].isdigit()


def _lines(path: Path) -> Iterator[str]:
    lines = (line.strip() for line in read_text(path, _MAX_TEXT_BYTES).splitlines())
    return (line for line in lines if line and not line.startswith("#"))


def _read_binary(cameras_file: Path, images_file: Path) -> tuple[dict[int, Camera], list[View]]:
    cameras, views = {}, list[View]()
    names = {entry[0]: name for name, entry in _MODELS.items()}
    with cameras_file.open("rb") as file:
        for _ in range(*_unpack(file, "<Q")):
            number, model, width, height = _unpack(file, "<IiQQ")
            name = names.get(model, f"number {model}")
            cameras[number] = _camera(name, width, height, _unpack(file, f"<{len(_model(name)[2].split())}d"))
    with images_file.open("rb") as file:
        for _ in range(*_unpack(file, "<Q")):
            _, *pose, camera = _unpack(file, "<I7dI")
            name = b"".join(takewhile(b"\0".__ne__, iter(partial(file.read, 1), b""))).decode()
            file.seek(_unpack(file, "<Q")[0] * _POINT_BYTES, 1)
            views.append((name, camera, pose))
    return cameras, views


def _unpack(file: BinaryIO, layout: str) -> tuple:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
