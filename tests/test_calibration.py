from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from duskloc.calibration import Calibration, camera_info_fields, write_calibration
from duskloc.camera import Camera
from duskloc.errors import DusklocError
from duskloc.geometry import invert, transform

SENSOR = Camera(1280, 960, 1000.0, 998.0, 639.5, 479.5, distortion=(0.16, -0.27, 1e-05, 0.0, 0.0))
KALIBR = """\
cam0:
  camera_model: pinhole
  intrinsics: [1000, 998, 639.5, 479.5]
  distortion_model: radtan
  distortion_coeffs: [0.16, -0.27, 1e-05, 0]
  resolution: [1280, 960]
  rostopic: /left/image_raw
cam1:
  camera_model: pinhole
  intrinsics: [190, 191, 254, 256]
  distortion_model: equidistant
  distortion_coeffs: [0.003, 0.0007, -0.002, 0.0002]
  resolution: [512, 512]
  rostopic: /right/image_raw
"""


def camera_info(roi=(0, 0, 0, 0), binning=0, **changes):
    roi = SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True)))
    return SimpleNamespace(**camera_info_fields(SENSOR) | changes, binning_x=binning, binning_y=binning, roi=roi)


def test_an_all_zero_matrix_means_uncalibrated():
    assert Calibration.from_message(camera_info(k=[0.0] * 9, width=0, distortion_model="")) is None


def test_binning_keeps_the_optical_centre_in_the_middle():
    camera = Calibration.from_message(camera_info(binning=2)).camera_for(640, 480)
    assert camera == replace(SENSOR, width=640, height=480, fx=500, fy=499, cx=319.5, cy=239.5)


def test_a_cropped_and_binned_pixel_has_the_ray_of_the_pixels_it_was_made_from():
    camera = Calibration.from_message(camera_info(roi=(100, 60, 800, 600), binning=2)).camera_for(400, 300)
    np.testing.assert_allclose(camera.unproject([[10, 20]]), SENSOR.unproject([[120.5, 100.5]]), atol=1e-9)


@pytest.mark.parametrize(("binning", "width", "height"), [(0, 640, 480), (0, 1280, 720), (2, 1280, 960)])
def test_an_unexplained_size_is_refused_naming_both(binning, width, height):
    with pytest.raises(DusklocError, match=f"image is {width}×{height} but the calibration is for 1280×960"):
        Calibration.from_message(camera_info(binning=binning)).camera_for(width, height)


def test_rectified_images_use_the_projection_matrix_and_no_distortion():
    info = camera_info(p=[900, 0, 630, 0, 0, 901, 470, 0, 0, 0, 1, 0])
    assert Calibration.from_message(info).camera_for(1280, 960, True) == Camera(1280, 960, 900, 901, 630, 470)
    with pytest.raises(DusklocError, match="no projection matrix"):
        Calibration.from_message(camera_info(p=[0] * 12)).camera_for(1280, 960, rectified=True)


def stereo_info(baseline=0.12):
    rotation = cv2.Rodrigues(np.array([0.01, 0.03, -0.02]))[0]
    return camera_info(r=rotation.ravel(), p=[900, 0, 630, -900 * baseline, 0, 901, 470, 0, 0, 0, 1, 0])


@pytest.mark.parametrize(("baseline", "frame"), [(0, None), (0, "first"), (0.12, "own"), (0.12, "first")])
def test_a_rectified_camera_sees_a_point_where_r_and_p_put_it(baseline, frame):
    info, point = stereo_info(baseline), np.array([0.4, -0.2, 2.0])
    calibration, rotation, projection = Calibration.from_message(info), info.r.reshape(3, 3), np.reshape(info.p, (3, 4))
    shared = baseline and frame == "first"
    u, v, w = projection @ [*point, 1] if shared else projection[:, :3] @ rotation @ point
    seen = transform(invert(calibration.optical_from_camera(True, frame)), point[None])
    np.testing.assert_allclose(calibration.camera_for(1280, 960, True).project(seen), [[u / w, v / w]])


def test_a_baseline_is_never_guessed_at_and_raw_images_need_none():
    calibration = Calibration.from_message(stereo_info())
    with pytest.raises(DusklocError, match=r"0\.120 m; set source\.stereo_frame"):
        calibration.optical_from_camera(rectified=True)
    assert calibration.optical_from_camera(False) is calibration.optical_from_camera(True, "rectified") is None
    with pytest.raises(DusklocError, match="not a rotation"):
        Calibration.from_message(camera_info(r=[2.0] * 9)).optical_from_camera(rectified=True)


@pytest.mark.parametrize("model", ["rational_polynomial", "plumb_bob", ""])
def test_tilt_and_skew_are_kept_through_a_file(tmp_path, model):
    d, k = (0.1, -0.2, 0, 0, 0.03, 0.1, 0, 0, 0, 0, 0, 0, 0.0012, -0.003), [1000, 2, 640, 0, 998, 480, 0, 0, 1]
    camera = Calibration.from_message(camera_info(k=k, d=d, distortion_model=model)).raw
    write_calibration(tmp_path / "oak.yaml", camera)
    assert Calibration.from_file(tmp_path / "oak.yaml").raw == camera
    assert (camera.model, camera.distortion, camera.skew) == ("rational_polynomial", d, 0.002)


def test_an_unknown_model_is_refused_by_name():
    with pytest.raises(DusklocError, match="'mei'"):
        Calibration.from_message(camera_info(distortion_model="mei"))


def test_files_of_ros_opencv_and_topic_echo_give_the_same_camera(tmp_path):
    write_calibration(tmp_path / "ros.yaml", SENSOR)
    echo = "".join(f"{key}: {value}\n" for key, value in camera_info_fields(SENSOR).items())
    (tmp_path / "echo.yaml").write_text(f"\ufeff{echo}---\n{echo}---\n", encoding="utf-8")
    storage = cv2.FileStorage(str(tmp_path / "opencv.yaml"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 1280)
    storage.write("image_height", 960)
    storage.write("camera_matrix", SENSOR.matrix)
    storage.write("distortion_coefficients", np.array([SENSOR.distortion]))
    storage.release()
    assert [Calibration.from_file(file).raw for file in tmp_path.iterdir()] == [SENSOR] * 3


def test_a_camera_of_a_kalibr_chain_is_chosen_by_name_or_topic(tmp_path):
    (file := tmp_path / "camchain.yaml").write_text(KALIBR)
    assert Calibration.from_file(file, "cam0").raw == SENSOR
    assert Calibration.from_file(file, "/right/image_raw/compressed").raw.model == "equidistant"
    with pytest.raises(DusklocError, match="cam0, cam1"):
        Calibration.from_file(file)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("camera_matrix", "matrix", "has no camera_matrix"),
        ("1000.0, 0.0, 639.5", "1000,5, 0.0, 639,5", "takes 9 numbers"),
        ("1000.0, 0.0, 639.5", "0.0, 0.0, 639.5", "focal length of zero"),
        ("1000.0, 0.0, 639.5", "nan, 0.0, 639.5", "finite"),
        ("image_width: 1280", "image_width: wide", "'wide'"),
        ("image_width: 1280", "image_width: [", "not valid YAML"),
        ("image_width: 1280", "image_height: 1280", "duplicate key"),
        ("0.0, 0.0, 1.0]", "0.0, 0.0, 0.5]", "scaled"),
        ("plumb_bob", "x" * 2**20, "limit of 1 MB"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_name(tmp_path, old, new, message):
    write_calibration(file := tmp_path / "camera.yaml", SENSOR)
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(DusklocError, match=f"camera.yaml.*{message}"):
        Calibration.from_file(file)


@pytest.mark.parametrize("model", ["plumb_bob", "rational_polynomial", "equidistant"])
def test_real_calibrations_give_rays_that_project_back(data, model):
    camera = Calibration.from_file(data / "calibration" / f"{model}.yaml").raw
    pixels = np.random.default_rng(0).uniform(0.2, 0.8, (300, 2)) * (camera.width, camera.height)
    rays = np.column_stack([camera.unproject(pixels), np.ones(300)])
    assert camera.model == model
    np.testing.assert_allclose(camera.project(rays), pixels, atol=0.01)


def test_a_real_fisheye_labelled_plumb_bob_is_refused_until_relabelled(data, tmp_path):
    file = data / "calibration/fisheye_labelled_plumb_bob.yaml"
    with pytest.raises(DusklocError, match="set distortion_model to equidistant"):
        Calibration.from_file(file)
    (tmp_path / "mended.yaml").write_text(file.read_text().replace("plumb_bob", "equidistant"))
    assert Calibration.from_file(tmp_path / "mended.yaml").raw.model == "equidistant"


def test_a_barrel_lens_with_four_coefficients_is_not_taken_for_a_fisheye():
    info = camera_info(k=[600, 0, 640, 0, 600, 480, 0, 0, 1], d=[-0.28, 0.07, 0.0002, 0.00002])
    assert Calibration.from_message(info).raw.model == "plumb_bob"
