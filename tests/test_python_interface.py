"""What a Python program can get wrong gets our own error, never a wrong pose."""

from pathlib import Path

import numpy as np
import pytest

from duskloc import Camera, Config, DusklocError, Frame, Map, Pipeline, load_config, open_sequence
from duskloc.geometry import planar_pose
from duskloc.mapping import build_map, rebuild_map

SAMPLE_MAP = Path(__file__).parents[1] / "maps/format-1"
CAMERA, IMAGE = Camera(64, 48, 50, 50, 31.5, 23.5), np.zeros((48, 64, 3), np.uint8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, IMAGE[::2, ::2], CAMERA), "32×24, but its calibration is for 64×48"),
        ((0, IMAGE / 255, CAMERA), "not float64"),
        ((0, None, CAMERA), "not NoneType"),
        ((0, "night.png", CAMERA), "not str"),
        ((0, np.zeros((48, 64, 4), np.uint8), CAMERA), "shape"),
        ((0, IMAGE[:0], None), "shape"),
        ((1.5, IMAGE, CAMERA), "whole nanoseconds"),
        ((0, IMAGE, CAMERA.matrix), "duskloc.Camera"),
    ],
)
def test_a_frame_of_the_wrong_kind_is_refused(arguments, message):
    with pytest.raises(DusklocError, match=message):
        Frame(*arguments)


def test_the_pipeline_names_what_it_takes():
    with pytest.raises(DusklocError, match=r"Map\.open"):
        Pipeline(SAMPLE_MAP)
    with pytest.raises(DusklocError, match="load_config"):
        Pipeline(Map.open(SAMPLE_MAP), "paper")
    pipeline = Pipeline(Map.open(SAMPLE_MAP))
    for frame in None, IMAGE:
        with pytest.raises(DusklocError, match="takes a Frame"):
            pipeline(frame)
    for pose in np.eye(4)[:3], np.zeros(7), planar_pose(1, 2, 0).T:
        with pytest.raises(DusklocError, match="odom_from_camera is a 4×4"):
            pipeline(Frame(0, IMAGE, CAMERA), pose)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: load_config({"localize": {"mode": "single"}}), "preset"),
        (lambda _: load_config("default", "settings.yaml"), "dict"),
        (lambda folder: open_sequence(folder, Config()), r"config\.source"),
        (lambda folder: build_map("survey.mcap", folder, Config()), "open_sequence"),
        (lambda folder: build_map(folder, folder, Config()), "open_sequence"),
        (lambda folder: build_map([], folder, "default"), "load_config"),
        (lambda _: rebuild_map(Map.open(SAMPLE_MAP), Config()), "a path"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(tmp_path, call, message):
    with pytest.raises(DusklocError, match=message):
        call(tmp_path)


def test_a_camera_takes_distortion_as_opencv_gives_it():
    assert Camera(64, 48, 50, 50, 31.5, 23.5, distortion=np.ones((1, 5))).distortion == (1,) * 5
