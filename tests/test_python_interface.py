"""What a Python program can get wrong gets our own error, never a wrong pose."""

from pathlib import Path

import numpy as np
import pytest

from duskloc import Camera, DusklocError, Frame, Map, Pipeline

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
