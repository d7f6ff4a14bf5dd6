"""Folders of image files: the TUM RGB-D and EuRoC layouts, a CSV survey, or images alone."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from duskloc.calibration import Calibration
from duskloc.camera import Camera
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.images import IMAGE_SUFFIXES, read_image
from duskloc.sequences.companions import CameraPath, with_companions
from duskloc.sequences.poses import STAMP_NAMES, find_mounting, has_poses, read_poses, read_trajectory
from duskloc.sequences.sequence import Sequence, Shot
from duskloc.sequences.table import Table, read_table
from duskloc.textfiles import read_yaml
from duskloc.transforms import SECOND

DEPTH_TOLERANCE = 20_000_000  # nanoseconds between an image and its depth, as in the TUM benchmark's tools
_IMAGE_NAMES = ("image", "images", "file", "filename", "path", "img", "photo", "imagename", "imagefile", "imagepath")
_STAMP_IN_NAME = re.compile(r"\d+\.\d+|\d{10}|\d{13}|\d{16}|\d{19}")
_TUM_CAMERAS = {  # the TUM RGB-D benchmark publishes these on its site, not in its folders
    "freiburg1": Camera(640, 480, 517.3, 516.5, 318.6, 255.3, distortion=(0.2624, -0.9531, -0.0054, 0.0026, 1.1633)),
    "freiburg2": Camera(640, 480, 520.9, 521.0, 325.1, 249.7, distortion=(0.2312, -0.7849, -0.0033, -0.0001, 0.9172)),
    "freiburg3": Camera(640, 480, 535.4, 539.2, 320.1, 247.6),
}


def open_tum(folder: Path, config: SourceConfig, truth: bool) -> Sequence:
    name = folder.resolve().name
    published = [Calibration(camera) for key, camera in _TUM_CAMERAS.items() if name.startswith(f"rgbd_dataset_{key}")]
    shots = [
        Shot(stamp, partial(read_image, file), next(iter(published), None))
        for stamp, file in _stamped_files(folder / "rgb.txt", folder)
    ]
    if truth and (folder / "depth.txt").exists():
        stamps, files = zip(*_stamped_files(folder / "depth.txt", folder), strict=True)
        for number, shot in enumerate(shots):
            if (index := nearest(stamps, shot.stamp, DEPTH_TOLERANCE)) is not None:
                shots[number] = replace(shot, depth=partial(_read_depth, files[index], config.depth_scale))
    return with_companions(folder, shots, config, truth)


def open_euroc(folder: Path, config: SourceConfig, truth: bool) -> Sequence:
    """`folder` is `mav0`. Its truth is the pose of the body, on which `sensor.yaml` places the camera."""
    sensor = folder / (config.camera or "cam0") / "sensor.yaml"
    calibration = Calibration.from_file(sensor)
    files = _stamped_files(sensor.with_name("data.csv"), sensor.with_name("data"))
    shots = [Shot(stamp, partial(read_image, file), calibration) for stamp, file in files]
    true_path, truth_file = None, folder / "state_groundtruth_estimate0" / "data.csv"
    if truth and truth_file.exists():
        try:
            body_from_camera = np.array([float(value) for value in read_yaml(sensor)["T_BS"]["data"]]).reshape(4, 4)
        except (KeyError, TypeError, ValueError) as error:
            raise DusklocError(f"{sensor} needs T_BS, the camera on the body, as 16 numbers") from error
        true_path = CameraPath(read_trajectory(truth_file)[0], body_from_camera, config.max_gap)
    return with_companions(folder, shots, config, truth, true_path)


def open_survey(path: Path, config: SourceConfig, truth: bool) -> Sequence:
    """A CSV with a row for each image. One that names no images is the trajectory of the images beside it."""
    table, folder = read_table(path), path.parent
    column = _image_column(table)
    if column is None:
        sequence = open_images(folder, config.model_copy(update={"trajectory": config.trajectory or path}), truth)
        return replace(sequence, companions=(path, *sequence.companions))
    files = _locate(table, column)
    stamp_column = table.find(*STAMP_NAMES)
    stamps = stamps_of(files, config.rate) if stamp_column is None else table.stamps(stamp_column)
    shots = [Shot(stamp, partial(read_image, file)) for stamp, file in zip(stamps, files, strict=True)]
    if truth and has_poses(table) and not config.trajectory:
        poses, body_from_camera = read_poses(table, find_mounting(folder, config), config.poses_of)
        shots = [
            replace(shot, map_from_camera=pose) for shot, pose in zip(shots, poses @ body_from_camera, strict=True)
        ]
    if truth and (column := table.find("depth")) is not None:
        depths = (partial(_read_depth, file, config.depth_scale) for file in _locate(table, column))
        shots = [replace(shot, depth=depth) for shot, depth in zip(shots, depths, strict=True)]
    sequence = with_companions(path, sorted(shots, key=lambda shot: shot.stamp), config, truth)
    if sequence.why_unposed and not config.trajectory:
        return replace(sequence, why_unposed=f"{path} has no columns x, y, yaw or x, y, z, qx, qy, qz, qw")
    return sequence


def open_images(folder: Path, config: SourceConfig, truth: bool) -> Sequence:
    files = sorted(image_files(folder) or image_files(folder / "images"), key=natural_order)
    if not files:
        raise DusklocError(
            f"{folder} is not a recording: it has no images, rgb.txt, CSV, bag, video, mav0 or COLMAP model"
        )
    stamped = sorted(zip(stamps_of(files, config.rate), files, strict=True))
    return with_companions(folder, [Shot(stamp, partial(read_image, file)) for stamp, file in stamped], config, truth)


def image_files(folder: Path) -> list[Path]:
    return [file for file in folder.glob("[!.]*") if file.suffix.lower() in IMAGE_SUFFIXES]


def natural_order(file: Path) -> list[str | int]:
    """`2.png` comes before `10.png`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(file)))]


def stamps_of(files: list[Path], rate: float) -> list[int]:
    """The files' names where all of those are times, and otherwise 1, 2, 3 … over `rate`."""
    stems = [file.stem for file in files]
    if len(set(stems)) == len(stems) and all(_STAMP_IN_NAME.fullmatch(stem) for stem in stems):
        return Table(files[0].parent, [], [], list(range(1, len(stems) + 1)), [[stem] for stem in stems]).stamps(0)
    return [round(number * SECOND / rate) for number in range(1, len(files) + 1)]


def nearest(stamps: tuple[int, ...] | list[int], stamp: int, tolerance: int) -> int | None:
    """The index of the closest of the ascending `stamps`, if it is close enough."""
    after = bisect_left(stamps, stamp)
    around = range(max(after - 1, 0), min(after + 1, len(stamps)))
    index = min(around, key=lambda index: abs(stamps[index] - stamp), default=None)
    return index if index is not None and abs(stamps[index] - stamp) <= tolerance else None


def _stamped_files(path: Path, folder: Path) -> list[tuple[int, Path]]:
    """Rows of a stamp and a file's name, which may hold spaces."""
    table = read_table(path)
    stamp_column = table.find(*STAMP_NAMES)
    if stamp_column and (name_column := _image_column(table)) is not None:
        names: Iterable[str] = table.texts(name_column)
    else:
        stamp_column, names = 0, map(_file_name, table.texts(1), table.rows)
    return sorted(zip(table.stamps(stamp_column), (folder / _posix(name) for name in names), strict=True))


def _file_name(first_word: str, row: list[str]) -> str:
    end = next((end for end, cell in enumerate(row, 1) if cell.lower().endswith(IMAGE_SUFFIXES)), None)
    return " ".join(row[1:end]) if end else first_word


def _image_column(table: Table) -> int | None:
    named = table.find(*_IMAGE_NAMES)
    by_content = (column for column, cell in enumerate(table.rows[0]) if cell.lower().endswith(IMAGE_SUFFIXES))
    return next(by_content, None) if named is None else named


def _locate(table: Table, column: int) -> list[Path]:
    """Names are relative to the table or to `images` beside it. Letter case may differ, and the suffix be left out."""
    folder = table.path.parent
    known: dict[str, list[Path]] = {}
    for file in image_files(folder) + image_files(folder / "images"):
        for key in (file.name, file.stem):
            known.setdefault(key.lower(), []).append(file)
    files = []
    for name in table.texts(column):
        file, alike = folder / _posix(name), known.get(name.lower(), [])
        files.append(alike[0] if len(alike) == 1 and not file.exists() else file)
    return files


def _posix(name: str) -> str:
    return name.replace("\\", "/")


def _read_depth(file: Path, scale: float) -> np.ndarray:
    depth = read_image(file)
    if depth.ndim != 2 or depth.dtype != np.uint16:
        raise DusklocError(f"{file} is not a depth image: it must have one 16-bit channel")
    return depth / np.float32(scale)
