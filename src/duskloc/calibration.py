"""The content of a `sensor_msgs/CameraInfo`, from a message or a file, and the camera that it gives for an image."""

from dataclasses import dataclass, replace
from math import hypot
from pathlib import Path
from typing import Any

import numpy as np

from duskloc.camera import COEFFICIENTS, Camera
from duskloc.errors import DusklocError
from duskloc.files.textfiles import read_yaml
from duskloc.geometry import Pose, make_pose

_MODEL_NAMES = {  # as Kalibr, EuRoC and camera drivers spell them
    "": "plumb_bob",
    "none": "plumb_bob",
    "radtan": "plumb_bob",
    "radial-tangential": "plumb_bob",
    "equi": "equidistant",
    "fisheye": "equidistant",
}
_ROI_FIELDS = ("x_offset", "y_offset", "width", "height")
_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Calibration:
    raw: Camera  # the whole sensor, from K and D
    rectified: Camera | None = None  # the whole rectified image, from P
    binning: tuple[int, int] = (1, 1)
    roi: tuple[int, ...] = (0, 0, 0, 0)  # x, y, width and height in sensor pixels; all zero is the whole sensor
    rectification: tuple[float, ...] = _IDENTITY  # R: the rotation `rectified_from_raw`
    baseline: tuple[float, ...] = (0, 0, 0)  # from P: where a stereo pair's second camera is, seen from the first
    time_shift: int = 0  # nanoseconds that Kalibr found must be added to the images' stamps

    @classmethod
    def from_message(cls, message: Any) -> "Calibration | None":
        """From a CameraInfo of ROS 2 (`k`) or ROS 1 (`K`). None when it says that the camera is uncalibrated."""
        fields = {name: getattr(message, name if hasattr(message, "k") else name.upper()) for name in "kdrp"}
        for name in ("width", "height", "distortion_model", "binning_x", "binning_y"):
            fields[name] = getattr(message, name)
        return _from_fields(fields | {"roi": {name: getattr(message.roi, name) for name in _ROI_FIELDS}})

    @classmethod
    def from_file(cls, path: Path, camera: str | None = None) -> "Calibration":
        """From a ROS, Kalibr or EuRoC file, or a saved `ros2 topic echo`.

        `camera` picks one of a Kalibr chain, by its name (`cam1`) or its topic.
        """
        content = read_yaml(Path(path))
        try:
            calibration = _from_fields(_fields_of(_choose_camera(content, camera)))
        except KeyError as error:
            raise DusklocError(f"{path} is not a ROS or Kalibr calibration: it has no {error.args[0]}") from error
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise DusklocError(f"{path} has a value of the wrong kind: {error}") from error
        except DusklocError as error:
            raise DusklocError(f"{path}: {error}") from error
        if calibration is None:
            raise DusklocError(f"{path} has a focal length of zero: calibrate the camera")
        return calibration

    def camera_for(self, width: int, height: int, rectified: bool = False) -> Camera:
        """Honours binning and ROI. Any other size is refused: a crop and a resize cannot be told apart."""
        whole = self.rectified if rectified else self.raw
        if whole is None:
            raise DusklocError("the images are rectified, but the calibration has no projection matrix of ROS's form")
        left, top = self.roi[:2]
        bin_x, bin_y = self.binning
        expected = (self.roi[2] or whole.width) // bin_x, (self.roi[3] or whole.height) // bin_y
        if (width, height) != expected:
            reduced = expected != (whole.width, whole.height)
            raise DusklocError(
                f"the image is {width}×{height} but the calibration is for {whole.width}×{whole.height}"
                f"{f' ({expected[0]}×{expected[1]} after binning and ROI)' if reduced else ''}; "
                "calibrate at the image's size, or set binning_x, binning_y and roi"
            )
        cx, cy = (whole.cx - left - (bin_x - 1) / 2) / bin_x, (whole.cy - top - (bin_y - 1) / 2) / bin_y
        return replace(whole, width=width, height=height, fx=whole.fx / bin_x, fy=whole.fy / bin_y, cx=cx, cy=cy)

    def optical_from_camera(self, rectified: bool, stereo_frame: str | None = None) -> Pose | None:
        """The camera that the images show, in the optical frame that they name. None where the two are one.

        Rectifying turns a camera by R. Some drivers give both cameras of a pair the first one's frame, and leave the
        baseline to P; others give each its own, and fill in P all the same. `stereo_frame` says which.
        """
        if rectified and any(self.baseline) and stereo_frame is None:
            raise DusklocError(
                f"the projection matrix P offsets this stereo camera by a baseline (Tx) of "
                f"{np.linalg.norm(self.baseline):.3f} m; set source.stereo_frame to first if its images name the first "
                "camera's frame, or to own if they name their own"
            )
        is_shared = stereo_frame == "first" and any(self.baseline)
        if stereo_frame == "rectified" or not (is_shared or (rectified and self.rectification != _IDENTITY)):
            return None
        rotation = np.reshape(self.rectification, (3, 3))
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) or np.linalg.det(rotation) < 0:
            raise DusklocError("the calibration's rectification matrix R is not a rotation")
        if is_shared:
            return make_pose(np.eye(3) if rectified else rotation, self.baseline)
        return make_pose(rotation.T, np.zeros(3))


def require_one_each(path: Path, cameras: int) -> None:
    """A file that is to calibrate several cameras must hold as many."""
    if cameras > max(len(_chain(read_yaml(path))), 1):
        raise DusklocError(f"{path} does not hold {cameras} cameras; give a file for each, with commas between them")


def is_rectified(topic: str) -> bool:
    """As image_proc and camera drivers name them: `image_rect`, `image_rect_color`, `image_rect_raw`."""
    return not {"rect", "rectified"}.isdisjoint(topic.replace("/", "_").split("_"))


def camera_info_fields(camera: Camera) -> dict[str, Any]:
    """The fields of a ROS 2 CameraInfo that describes `camera`."""
    count = max(COEFFICIENTS[camera.model][0], len(camera.distortion))
    return {
        "width": camera.width,
        "height": camera.height,
        "distortion_model": camera.model,
        "d": [*camera.distortion, *[0.0] * count][:count],
        "k": camera.matrix.ravel().tolist(),
        "r": list(_IDENTITY),
        "p": [value for row in camera.matrix.tolist() for value in (*row, 0.0)],
    }


def write_calibration(path: Path, camera: Camera) -> None:
    """In the format of ROS's `camera_calibration`."""
    fields = camera_info_fields(camera)

    def matrix(name: str, rows: int, values: list[float]) -> str:
        data = ", ".join(np.format_float_positional(value, trim="0") for value in values)  # to YAML 1.1, 1e-05 is text
        return f"{name}:\n  rows: {rows}\n  cols: {len(values) // rows}\n  data: [{data}]\n"

    path.write_text(
        f"image_width: {camera.width}\nimage_height: {camera.height}\ncamera_name: camera\n"
        + matrix("camera_matrix", 3, fields["k"])
        + f"distortion_model: {camera.model}\n"
        + matrix("distortion_coefficients", 1, fields["d"])
        + matrix("rectification_matrix", 3, fields["r"])
        + matrix("projection_matrix", 3, fields["p"])
    )


def _chain(content: dict[str, Any]) -> dict[str, Any]:
    return {name: entry for name, entry in content.items() if isinstance(entry, dict) and "intrinsics" in entry}


def _choose_camera(content: dict[str, Any], wanted: str | None) -> dict[str, Any]:
    chain = _chain(content)
    if len(chain) <= 1:
        return next(iter(chain.values()), content)
    for name, entry in chain.items():
        if wanted and wanted.removesuffix("/compressed") in (name, entry.get("rostopic")):
            return entry
    raise DusklocError(f"it holds several cameras ({', '.join(chain)}); choose one with source.camera")


def _fields_of(content: dict[str, Any]) -> dict[str, Any]:
    """A file's content under the names of a CameraInfo's fields."""
    content = {key.lower(): value for key, value in content.items()}
    if "k" in content:
        return content
    if "intrinsics" in content:
        if (model := content.get("camera_model", "pinhole")).lower() != "pinhole":
            raise DusklocError(f"unknown camera model {model!r}; calibrate as pinhole-radtan or pinhole-equi")
        (fx, fy, cx, cy), (width, height) = content["intrinsics"], content["resolution"]
        d = content["distortion_coeffs" if "distortion_coeffs" in content else "distortion_coefficients"]
        if content["distortion_model"].lower().startswith("rad"):
            d = [*d, 0][:5]  # named outright, so four coefficients are no sign of a fisheye
        return content | {"k": [fx, 0, cx, 0, fy, cy, 0, 0, 1], "d": d, "width": width, "height": height}
    return content | {
        "k": content["camera_matrix"]["data"],
        "d": content["distortion_coefficients"]["data"],
        "r": content.get("rectification_matrix", {}).get("data", ()),
        "p": content.get("projection_matrix", {}).get("data", ()),
        "width": content["image_width"],
        "height": content["image_height"],
    }


def _from_fields(fields: dict[str, Any]) -> Calibration | None:
    k, d, r, p = ([float(value) for value in fields.get(name, ())] for name in "kdrp")
    if len(k) != 9 or len(r) not in (0, 9) or len(p) not in (0, 12):
        raise DusklocError("the camera matrix takes 9 numbers, R 9 and the projection matrix 12, with decimal points")
    if k[0] == 0:
        return None
    if k[3] or k[6] or k[7] or k[8] not in (0, 1):
        raise DusklocError("the camera matrix is transposed or scaled; write it row by row: fx 0 cx, 0 fy cy, 0 0 1")
    size = _whole(fields["width"]), _whole(fields["height"])
    raw = Camera(*size, k[0], k[4], k[2], k[5], *_lens_model(fields.get("distortion_model", ""), d), k[1] / k[0])
    _refuse_mislabelled_fisheye(raw)
    rectified, baseline = None, [0.0] * 3
    if p and p[0] and not (p[4] or p[8] or p[9]) and p[10] in (0, 1):
        rectified = Camera(*size, p[0], p[5], p[2], p[6], skew=p[1] / p[0])
        baseline = np.linalg.solve(rectified.matrix, np.negative(p[3::4])).tolist()
    if not np.isfinite(baseline).all():
        raise DusklocError("the projection matrix holds a value that is not a finite number")
    return Calibration(
        raw,
        rectified,
        (max(_whole(fields.get("binning_x", 1)), 1), max(_whole(fields.get("binning_y", 1)), 1)),
        tuple(_whole(fields.get("roi", {}).get(name, 0)) for name in _ROI_FIELDS),
        tuple(r) if any(r) else _IDENTITY,
        tuple(baseline),
        round(float(fields.get("timeshift_cam_imu", 0)) * 1e9),
    )


def _lens_model(name: str, d: list[float]) -> tuple[str, tuple[float, ...]]:
    """Drivers and OpenCV pad the coefficients with zeros, and OpenCV's files name no model."""
    name = name.strip().lower()
    model = _MODEL_NAMES.get(name, name)
    if model == "plumb_bob" and any(d[5:]):
        model = "rational_polynomial"
    enough = (count for count in COEFFICIENTS.get(model, ()) if not any(d[count:]))
    return model, tuple(d[: next(enough, None)]) if any(d) else ()


def _whole(value: Any) -> int:
    return round(float(value))


def _refuse_mislabelled_fisheye(camera: Camera) -> None:
    """ROS's calibrator has saved fisheye results as `plumb_bob`. Read that way they give wrong rays."""
    if camera.model != "plumb_bob" or len(camera.distortion) != 4:
        return
    k1, _, p1, p2 = camera.distortion
    wide_without_barrel = hypot(camera.width, camera.height) / 2 > 1.2 * camera.focal and k1 > -0.1
    if wide_without_barrel or hypot(p1, p2) > 0.02:
        raise DusklocError(
            "this looks like a fisheye calibration labelled plumb_bob: set distortion_model to equidistant, "
            "or add a fifth coefficient of 0 if it really is plumb_bob"
        )
