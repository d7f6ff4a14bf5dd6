"""A COLMAP sparse model, text or binary. Only its cameras and poses are read."""

import logging
import os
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
from duskloc.files.images import read_image
from duskloc.files.textfiles import read_text
from duskloc.geometry import Pose, invert, pose_from_tum
from duskloc.sequences.companions import with_companions
from duskloc.sequences.folders import natural_order, stamps_of
from duskloc.sequences.sequence import Sequence, Shot

log = logging.getLogger(__name__)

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


def find_models(folder: Path) -> list[Path]:
    """The `cameras` file of the model in this folder, or else of each one in the project's `sparse`."""

    def model_in(place: Path) -> list[Path]:
        files = (place / f"cameras.{kind}" for kind in ("bin", "txt"))
        return [file for file in files if file.exists() and file.with_stem("images").exists()][:1]

    sparse = folder if folder.name == "sparse" else folder / "sparse"
    places = [sparse, *sorted(filter(Path.is_dir, sparse.glob("*")), key=natural_order)]
    return model_in(folder) or [file for place in places for file in model_in(place)]


def open_colmap(folder: Path, models: list[Path], config: SourceConfig, truth: bool) -> Sequence:
    """Each model has a frame and a scale of its own, so only one is read: the first, if none is larger."""
    cameras_file = models[0]
    names, calibrations, poses = _read_model(cameras_file)
    if others := {file.parent: len(_read_model(file)[0]) for file in models[1:]}:
        listed = ", ".join(f"{model} ({count} images)" for model, count in others.items())
        several = f"the COLMAP model {cameras_file.parent} has {len(names)} images, and there is also {listed}"
        if max(others.values()) > len(names):
            raise DusklocError(f"{several}; name the folder of the one to read")
        log.warning("%s; only the first is read", several)
    model = cameras_file.resolve().parent
    places = [folder / "images", folder, *(parent / "images" for parent in list(model.parents)[:2])]
    root = next((place for place in places if any((place / name).exists() for name in names)), places[0])
    files = [root / name for name in names]
    shots = [
        Shot(stamp, partial(read_image, files[index]), calibrations[index], poses[index] if truth else None)
        for index, stamp in stamps_of(files, config.rate).items()
    ]
    return with_companions(folder, sorted(shots, key=lambda shot: shot.stamp), config, truth)


def _read_model(cameras_file: Path) -> tuple[list[str], list[Calibration], Pose]:
    """Each image's name, calibration and `map_from_camera`."""
    read = _read_binary if cameras_file.suffix == ".bin" else _read_text
    try:
        cameras, views = read(cameras_file, cameras_file.with_stem("images"))
        views.sort(key=lambda view: natural_order(Path(view[0])))
        values = np.array([view[2] for view in views], float)
        if not np.isfinite(values).all():
            raise ValueError("a pose is not finite")
        poses = invert(pose_from_tum(values[:, [4, 5, 6, 1, 2, 3, 0]]))
        return [name for name, *_ in views], [Calibration(cameras[camera]) for _, camera, _ in views], poses
    except (ValueError, LookupError, struct.error) as error:
        raise DusklocError(f"the COLMAP model in {cameras_file.parent} is damaged or empty: {error}") from error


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
            name = os.fsdecode(b"".join(takewhile(b"\0".__ne__, iter(partial(file.read, 1), b""))))
            file.seek(_unpack(file, "<Q")[0] * _POINT_BYTES, 1)
            views.append((name, camera, pose))
    return cameras, views


def _unpack(file: BinaryIO, layout: str) -> tuple:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
