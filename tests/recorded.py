"""One picture in every encoding, and one survey in every form that a user may have it in."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from duskloc.calibration import write_calibration
from duskloc.camera import Camera
from duskloc.geometry import invert, planar_pose, tum_from_pose, yaw_of
from duskloc.sequences import write_bag, write_tum
from duskloc.sequences.poses import mounting_pose
from duskloc.sequences.table import format_stamp
from duskloc.types import Frame, Sample

CAMERA = Camera(32, 24, 30.0, 31.0, 15.5, 11.25, distortion=(-0.1, 0.02, 0.001, -0.002, 0.0))
MOUNTING = (0.3, 0.05, 0.8, 0.0, 0.35, 0.1)
START = 1_700_000_000_123_456_789  # more digits than a float holds
STEP = 100_000_000
RAW_ENCODINGS = (
    *("bgr8", "rgb8", "rgba8", "bgra8", "mono8", "8UC1", "8UC3", "yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv21"),
    *(f"bayer_{order}8" for order in ("rggb", "bggr", "gbrg", "grbg")),
)


def tiny_survey(count: int = 5) -> list[Sample]:
    """Noise for images, on a curve, with odometry that drifts."""
    random, mounting = np.random.default_rng(0), mounting_pose(MOUNTING)
    return [
        Sample(
            stamp := START + n * STEP,
            Frame(stamp, random.integers(0, 256, (24, 32, 3), np.uint8), CAMERA),
            map_from_camera=planar_pose(1.5 + 0.25 * n, -2.25 + 0.125 * n**2, 0.3 * n - 0.5) @ mounting,
            odom_from_camera=planar_pose(0.26 * n, 0.1 * n**2, 0.31 * n) @ mounting,
            base_from_camera=mounting,
        )
        for n in range(count)
    ]


def encode(image: np.ndarray, encoding: str) -> np.ndarray:
    """The rows of a BGR image as a driver lays them out, written from the formats' definitions."""
    blue, green, red = np.moveaxis(image, 2, 0)
    if encoding.startswith("bayer"):
        mosaic = np.empty_like(blue)
        for index, colour in enumerate(encoding[6:10]):
            cell = np.s_[index // 2 :: 2, index % 2 :: 2]
            mosaic[cell] = {"r": red, "g": green, "b": blue}[colour][cell]
        return mosaic
    if encoding[:3] in ("bgr", "rgb", "8UC", "mon"):
        order = {"mono8": "y", "8UC1": "y", "8UC3": "bgr"}.get(encoding, encoding[:-1])
        planes = {"b": blue, "g": green, "r": red, "a": 255 + 0 * red, "y": cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)}
        return np.dstack([planes[channel] for channel in order]).reshape(len(image), -1)
    bt601 = np.array([[24.966, 128.553, 65.481], [112, -74.203, -37.797], [-18.214, -93.786, 112]]) / 255
    y, u, v = np.moveaxis(np.rint(image @ bt601.T + (16, 128, 128)).astype(np.uint8), 2, 0)
    if encoding == "nv21":
        return np.vstack([y, np.dstack([v[::2, ::2], u[::2, ::2]]).reshape(len(y) // 2, -1)])
    parts = {"u": u[:, ::2], "v": v[:, ::2], "0": y[:, ::2], "1": y[:, 1::2]}
    return np.dstack([parts[key] for key in ("u0v1" if encoding in ("yuv422", "uyvy") else "0u1v")]).reshape(len(y), -1)


def write_images(folder: Path, samples: Sequence[Sample]) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"view{number}.png" for number in range(len(samples))]
    for name, sample in zip(names, samples, strict=True):
        cv2.imwrite(str(folder / name), sample.frame.image)
    return names


def write_csv(folder: Path, samples: Sequence[Sample], planar: bool) -> None:
    write_tum(folder / "tum", samples[:1])
    for name in ("camera.yaml", "mounting.txt"):
        (folder / "tum" / name).rename(folder / name)
    lines = ["image,timestamp," + ("x,y,yaw" if planar else "x,y,z,qx,qy,qz,qw")]
    for name, sample in zip(write_images(folder / "images", samples), samples, strict=True):
        base = sample.map_from_camera @ invert(sample.base_from_camera)
        values = (*base[:2, 3], yaw_of(base)) if planar else tum_from_pose(sample.map_from_camera)
        lines.append(",".join([name, format_stamp(sample.stamp), *(f"{value:.9f}" for value in values)]))
    (folder / "survey.csv").write_text("\n".join(lines) + "\n")


def write_euroc(folder: Path, samples: Sequence[Sample]) -> None:
    sensor, truth, camera = folder / "mav0/cam0", folder / "mav0/state_groundtruth_estimate0", samples[0].frame.camera
    names = write_images(sensor / "data", samples)
    rows = [f"{sample.stamp},{name}" for sample, name in zip(samples, names, strict=True)]
    (sensor / "data.csv").write_bytes("\r\n".join(["#timestamp [ns],filename", *rows, ""]).encode())
    content = {
        "T_BS": {"cols": 4, "rows": 4, "data": samples[0].base_from_camera.ravel().tolist()},
        "resolution": [camera.width, camera.height],
        "camera_model": "pinhole",
        "intrinsics": [camera.fx, camera.fy, camera.cx, camera.cy],
        "distortion_model": "radial-tangential",
        "distortion_coefficients": list(camera.distortion[:4]),
    }
    (sensor / "sensor.yaml").write_text("%YAML:1.0\n" + yaml.safe_dump(content))
    rows = [
        "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], "
        "v_RS_R_x [m s^-1], b_w_RS_S_x [rad s^-1]"
    ]
    for sample in samples:
        values = tum_from_pose(sample.map_from_camera @ invert(sample.base_from_camera))[[0, 1, 2, 6, 3, 4, 5]]
        rows.append(",".join(map(str, [sample.stamp, *values, 0.5, 0.1])))
    truth.mkdir()
    (truth / "data.csv").write_text("\n".join(rows))


def write_colmap(folder: Path, samples: Sequence[Sample], binary: bool) -> None:
    names, model, camera = write_images(folder / "images", samples), folder / "sparse/0", samples[0].frame.camera
    model.mkdir(parents=True)
    intrinsics = [camera.fx, camera.fy, camera.cx + 0.5, camera.cy + 0.5, *camera.distortion[:4]]
    views = []
    for number in reversed(range(len(samples))):  # COLMAP lists them in no useful order
        pose = invert(samples[number].map_from_camera)
        views.append((number, [*np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1), *pose[:3, 3]]))
    if binary:
        (model / "cameras.bin").write_bytes(struct.pack("<QIiQQ8d", 1, 7, 4, camera.width, camera.height, *intrinsics))
        records = [
            struct.pack("<I7dI", n + 1, *pose, 7) + names[n].encode() + b"\0" + struct.pack("<Qddq", 1, 2.5, 3.5, -1)
            for n, pose in views
        ]
        (model / "images.bin").write_bytes(struct.pack("<Q", len(views)) + b"".join(records))
        return
    size = f"{camera.width} {camera.height}"
    (model / "cameras.txt").write_text(f"# Camera list\n7 OPENCV {size} {' '.join(map(str, intrinsics))}\n")
    lines = [f"{n + 1} {' '.join(map(str, pose))} 7 {names[n]}\n{'2 3.5 -1 ' * 2 * n}\n" for n, pose in views]
    (model / "images.txt").write_text("# Image list\n" + "".join(lines))


def write_split(folder: Path, samples: Sequence[Sample], storage: str) -> None:
    """Two parts, of which only the first has the mounting or the calibration. ROS 2's have no metadata.yaml."""
    folder.mkdir()
    later = [replace(sample, frame=replace(sample.frame, camera=None)) for sample in samples[2:]]
    for number, part in ((9, samples[:2]), (10, later)):
        path = folder / (f"run_{number}.bag" if storage == "ros1" else f"run_{number}")
        write_bag(path, part, storage)
        for file in [*path.glob("*.mcap"), *path.glob("*.db3")]:
            file.rename(folder / file.name)


def write_video(path: Path, samples: Sequence[Sample]) -> None:
    height, width = samples[0].frame.image.shape[:2]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 10, (width, height))  # lossless
    for sample in samples:
        writer.write(sample.frame.image)
    writer.release()
    write_calibration(path.with_name("camera.yaml"), samples[0].frame.camera)


FORMS = {
    "tum": write_tum,
    "planar-csv": lambda path, samples: write_csv(path, samples, planar=True),
    "full-csv": lambda path, samples: write_csv(path, samples, planar=False),
    "mcap": write_bag,
    "sqlite3": lambda path, samples: write_bag(path, samples, "sqlite3", compressed="png"),
    "ros1.bag": write_bag,
    "euroc": write_euroc,
    "colmap-text": lambda path, samples: write_colmap(path, samples, binary=False),
    "colmap-binary": lambda path, samples: write_colmap(path, samples, binary=True),
    "split-mcap": lambda path, samples: write_split(path, samples, "mcap"),
    "split-sqlite3": lambda path, samples: write_split(path, samples, "sqlite3"),
    "split-ros1": lambda path, samples: write_split(path, samples, "ros1"),
}


def assert_same_views(read: Sequence[Sample], written: Sequence[Sample]) -> None:
    assert len(read) == len(written)
    for one, other in zip(read, written, strict=True):
        np.testing.assert_array_equal(one.frame.image, other.frame.image)
        np.testing.assert_allclose(one.map_from_camera, other.map_from_camera, atol=1e-7)
        assert one.frame.camera == other.frame.camera
