"""SIFT and ORB: where their keypoints lie, and that they localize in the dark."""

import numpy as np
import pytest

from duskloc import Frame, load_config, sim
from duskloc.features import Extractor
from duskloc.geometry import pose_from_tum, separation
from duskloc.keypoints.matching import unit_descriptors
from duskloc.sequences import write_tum

pytestmark = pytest.mark.parametrize("method", ["sift", "orb"])


def extractor(method):
    return Extractor(load_config("default", {"features": {"method": method}}))


def test_keypoints_have_no_offset(building, method):
    """In an image turned upside down, any offset shows up twice over."""
    image = sim.survey(building)[3].frame.image
    upright, turned = (extractor(method)(Frame(0, np.ascontiguousarray(each))) for each in (image, image[::-1, ::-1]))
    partners = (unit_descriptors(upright.descriptors) @ unit_descriptors(turned.descriptors).T).argmax(1)
    offsets = upright.keypoints + turned.keypoints[partners] - (639, 479)
    close = offsets[np.abs(offsets).max(1) < 3]
    assert len(close) > 300 and np.abs(close.mean(0)).max() < 0.1


def test_a_dark_16_bit_image_gives_the_same_place(building, method):
    image = sim.survey(building)[3].frame.image
    plain, deep = (extractor(method)(Frame(0, each)) for each in (image, image.astype(np.uint16)))
    assert len(deep.keypoints) > 300 and plain.place @ deep.place > 0.8


@pytest.mark.parametrize("shape", [(480, 640, 3), (1, 1), (2, 900)])
def test_a_blank_image_gives_no_keypoints_and_a_valid_place(method, shape):
    features = extractor(method)(Frame(0, np.zeros(shape, np.uint8)))
    assert features.keypoints.shape == (0, 2) and features.descriptors.shape[0] == 0
    assert np.linalg.norm(features.place) == pytest.approx(1)


def test_they_localize_in_the_dark(cli, building, drive_folder, tmp_path, method):
    write_tum(tmp_path / "survey", sim.survey(building))
    cli("map", "build", tmp_path / "survey", tmp_path / "map", "--features.method", method, "--threads", 1)
    cli("localize", tmp_path / "map", drive_folder, "--out", tmp_path / "poses.tum", "--mode", "single")
    found, truth = np.loadtxt(tmp_path / "poses.tum"), np.loadtxt(drive_folder / "groundtruth.txt")
    truth = truth[np.isin(truth[:, 0], found[:, 0])]
    metres, _ = separation(pose_from_tum(found[:, 1:]), pose_from_tum(truth[:, 1:]))
    assert (metres < 0.1).sum() >= 24 and metres.max() < 0.5
