"""Whatever the camera and however it was recorded, the map and the poses come out the same."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from duskloc import Camera, Frame, Map, Pipeline, load_config, sim
from duskloc.calibration import Calibration
from duskloc.files import images
from duskloc.score import pose_errors
from recorded import FORMS, RAW_ENCODINGS, encode

SINGLE = {"localize": {"mode": "single"}}


@pytest.fixture(scope="module")
def view(building):
    return sim.drive(building, sim.pinhole(320, 240), light="lit", frames=1)[0]


@pytest.fixture(scope="module")
def assert_localizes(map_folder, view):
    pipeline = Pipeline(Map.open(map_folder), load_config("default", SINGLE))

    def check(image, camera=view.frame.camera):
        estimate = pipeline(Frame(view.stamp, image, camera))
        (metres,), (degrees,) = pose_errors([estimate.map_from_camera], [view.map_from_camera])
        assert metres < 0.05 and degrees < 1, estimate.reason

    return check


@pytest.mark.parametrize("encoding", RAW_ENCODINGS)
def test_every_raw_encoding_gives_the_same_pose(view, assert_localizes, encoding):
    rows = encode(view.frame.image, encoding)
    assert_localizes(images.decode_raw(rows.tobytes(), 240, 320, rows.shape[1], encoding, 0))


@pytest.mark.parametrize("format", ["jpg", "png"])
def test_compressed_images_give_the_same_pose(view, assert_localizes, format):
    assert_localizes(images.decode_compressed(cv2.imencode(f".{format}", view.frame.image)[1], format))


def test_sixteen_bits_with_values_up_to_120_localize(view, assert_localizes):
    assert_localizes((images.to_grey(view.frame.image) * (120 / 255)).astype(np.uint16))


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("plumb_bob", (-0.28, 0.07, 0.002, -0.001, 0)),
        ("rational_polynomial", (0.5, 0.1, 0.001, -0.002, 0.02, 0.8, 0.05, 0.03)),
        ("equidistant", (0.016, -0.015, 0.0095, -0.0067)),
    ],
)
def test_each_lens_model_gives_the_same_pose(building, view, assert_localizes, model, distortion):
    camera = Camera(320, 240, 230, 230, 162, 118, model, distortion)
    assert_localizes(sim.Renderer(building, camera)(view.map_from_camera), camera)


def test_a_cropped_and_binned_image_gives_the_same_pose(building, view, assert_localizes):
    sensor = sim.pinhole(720, 540)
    cropped = sim.Renderer(building, sensor)(view.map_from_camera)[50:530, 80:720]
    camera = Calibration(sensor, binning=(2, 2), roi=(80, 50, 640, 480)).camera_for(320, 240)
    assert_localizes(cv2.resize(cropped, (320, 240), interpolation=cv2.INTER_AREA), camera)


def test_one_survey_as_csv_folder_and_each_bag_gives_the_same_map(cli, building, tmp_path):
    survey = sim.survey(building, sim.pinhole(320, 240))
    samples = [replace(survey[number], depth=None) for number in range(8)]
    maps = []
    for form in ("tum", "planar-csv", "mcap", "sqlite3", "ros1.bag"):
        FORMS[form](tmp_path / form, samples)
        cli("map", "build", tmp_path / form, tmp_path / f"{form}-map", "--threads", 1)
        maps.append(Map.open(tmp_path / f"{form}-map"))
    first, *others = maps
    assert len(first.landmarks.positions) > 200
    for other in others:
        assert other.survey.stamps.tolist() == first.survey.stamps.tolist() and other.survey.rigs == first.survey.rigs
        np.testing.assert_array_equal(other.places, first.places)
        np.testing.assert_array_equal(other.landmarks.descriptors, first.landmarks.descriptors)
        np.testing.assert_allclose(other.map_from_cameras, first.map_from_cameras, atol=1e-5)
        np.testing.assert_allclose(other.landmarks.positions, first.landmarks.positions, atol=1e-3)
