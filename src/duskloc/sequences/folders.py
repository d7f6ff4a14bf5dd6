"""Folders of image files: the TUM RGB-D and EuRoC layouts, a CSV survey, or images alone."""

import logging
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
from duskloc.files.images import IMAGE_SUFFIXES, read_image
from duskloc.files.textfiles import read_yaml
from duskloc.geometry import pose_from_tum
from duskloc.sequences.companions import CameraPath, with_companions
from duskloc.sequences.poses import STAMP_NAMES, find_mounting, has_poses, metres_in, read_poses, read_trajectory
from duskloc.sequences.sequence import Sequence, Shot
from duskloc.sequences.table import LATEST_STAMP, Table, nanoseconds, read_table, unit_of_time
from duskloc.transforms import SECOND

log = logging.getLogger(__name__)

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
    stamps = stamps_of(files, config.rate) if stamp_column is None else dict(enumerate(table.stamps(stamp_column)))
    shots = {row: Shot(stamp, partial(read_image, files[row])) for row, stamp in stamps.items()}
    if truth and has_poses(table) and not config.trajectory:
        values, body_from_camera = read_poses(table, find_mounting(folder, config), config.poses_of)
        poses = pose_from_tum(values) @ body_from_camera
        shots = {row: replace(shot, map_from_camera=poses[row]) for row, shot in shots.items()}
    if truth and (column := table.find("depth")) is not None:
        depths, scale = (
            _locate(table, column),
            1 / metres_in(table, column) if table.unit(column) else config.depth_scale,
        )
        shots = {row: replace(shot, depth=partial(_read_depth, depths[row], scale)) for row, shot in shots.items()}
    sequence = with_companions(path, sorted(shots.values(), key=lambda shot: shot.stamp), config, truth)
    if sequence.why_unposed and not config.trajectory:
        return replace(sequence, why_unposed=f"{path} has no columns x, y, yaw or x, y, z, qx, qy, qz, qw")
    return sequence


def open_images(folder: Path, config: SourceConfig, truth: bool) -> Sequence:
    files = sorted(image_files(folder) or image_files(folder / "images"), key=natural_order)
    if not files:
        raise DusklocError(
            f"{folder} is not a recording: it has no images, rgb.txt, CSV, bag, video, mav0 or COLMAP model"
        )
    stamped = sorted((stamp, files[index]) for index, stamp in stamps_of(files, config.rate).items())
    return with_companions(folder, [Shot(stamp, partial(read_image, file)) for stamp, file in stamped], config, truth)


def image_files(folder: Path) -> list[Path]:
    return [file for file in folder.glob("[!.]*") if file.suffix.lower() in IMAGE_SUFFIXES and not file.is_dir()]


def natural_order(file: Path) -> list[str | int]:
    """`2.png` comes before `10.png`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(file)))]


def stamps_of(files: list[Path], rate: float) -> dict[int, int]:
    """By index: the files' names where most of those are times, and otherwise 1, 2, 3 … over `rate`."""
    names = {index: file.stem for index, file in enumerate(files) if _STAMP_IN_NAME.fullmatch(file.stem)}
    times = {index: nanoseconds(name, unit_of_time(float(name))) for index, name in names.items()}
    times = {index: time for index, time in times.items() if time < LATEST_STAMP}
    if 2 * len(times) <= len(files):
        return {index: round((index + 1) * SECOND / rate) for index in range(len(files))}
    if odd := [file for index, file in enumerate(files) if index not in times]:
        log.warning("%d of %d images are left out, as their names are not times: %s", len(odd), len(files), odd[0])
    return times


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
        stamp_column, names = 0, map(_file_name, table.texts(1), (cells for _, cells in table.rows()))
    return sorted(zip(table.stamps(stamp_column), (folder / _posix(name) for name in names), strict=True))


def _file_name(first_word: str, row: list[str]) -> str:
    end = next((end for end, cell in enumerate(row, 1) if cell.lower().endswith(IMAGE_SUFFIXES)), None)
    return " ".join(row[1:end]) if end else first_word


def _image_column(table: Table) -> int | None:
    named = table.find(*_IMAGE_NAMES)
    _, first = next(table.rows())
    by_content = (column for column, cell in enumerate(first) if cell.lower().endswith(IMAGE_SUFFIXES))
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
