"""`duskloc train features`, for a few steps."""

import cv2
import numpy as np
import pytest

from duskloc import Frame, Map, Pipeline, load_config, sim
from duskloc.features import Extractor
from duskloc.geometry import separation
from duskloc.keypoints.matching import mutual, similar_pairs, unit_descriptors

torch = pytest.importorskip("torch")

QUICK = ("--place-steps", 1, "--pairs", 1, "--device", "cpu")


def test_training_resumes_and_exports_what_torch_computes(cli, survey_folder, tmp_path):
    from duskloc.process.runtime import Network
    from duskloc.train.features.network import DuskNet

    cli("train", "features", survey_folder / "rgb", "--out", tmp_path, "--steps", 2, *QUICK)
    assert (
        "Resuming after step 2"
        in cli("train", "features", survey_folder / "rgb", "--out", tmp_path, "--steps", 3, *QUICK).err
    )
    saved, network = torch.load(tmp_path / "checkpoint.pt"), DuskNet()
    network.load_state_dict(saved["network"])
    image = torch.randn(1, 1, 96, 208)
    heat, fine, _, place = Network(tmp_path / "dusknet.onnx", load_config().runtime)(image.numpy())
    expected = [output.detach().numpy()[0] for output in network(image)]
    assert saved["step"] == 3 and np.linalg.norm(place) == pytest.approx(1, abs=1e-4)
    assert np.allclose(heat, expected[0][0], atol=1e-3) and np.allclose(fine, expected[1].transpose(1, 2, 0), atol=1e-3)


def test_fine_tuning_starts_from_the_shipped_weights(cli, survey_folder, tmp_path):
    cli("train", "features", survey_folder / "rgb", "--out", tmp_path, "--steps", 2, "--fine-tune", *QUICK)
    frame = Frame(0, cv2.imread(str(min((survey_folder / "rgb").iterdir()))))
    shipped, tuned = (
        Extractor(load_config("default", {"features": {"model": model}}))(frame)
        for model in (None, tmp_path / "dusknet.onnx")
    )
    matches = mutual(*similar_pairs(unit_descriptors(shipped.descriptors), unit_descriptors(tuned.descriptors), 0.95))
    assert shipped.extractor != tuned.extractor and len(matches[0]) > 0.9 * len(shipped.keypoints)


def test_a_network_trained_to_keep_maps_localizes_in_an_existing_one(
    cli, survey_folder, map_folder, building, tmp_path
):
    cli("train", "features", survey_folder / "rgb", "--out", tmp_path, "--steps", 2, "--keep-maps", *QUICK)
    config = load_config("default", {"features": {"model": tmp_path / "dusknet.onnx"}})
    sample, map_ = sim.drive(building, light="dim", frames=1)[0], Map.open(map_folder)
    tuned, shipped = Pipeline(map_, config), Pipeline(map_)
    assert separation(tuned(sample.frame).map_from_camera, sample.map_from_camera)[0] < 0.03
    assert tuned.extract(sample.frame).place @ shipped.extract(sample.frame).place > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_each_pixel_of_a_rendered_pair_shows_what_its_twin_does(seed):
    from duskloc.train.features.scenes import CROP, rendered

    scene = rendered(0, np.random.default_rng(seed))
    seen = (np.abs(scene.twins) < 0.98).all(2)
    warped = cv2.remap(scene.second, ((scene.twins + 1) * CROP - 0.5).astype(np.float32), None, cv2.INTER_LINEAR)
    first, second = (np.diff(image[..., 1].astype(float))[seen[:, 1:]] for image in (scene.first[::2, ::2], warped))
    assert seen.mean() > 0.3 and np.corrcoef(first, second)[0, 1] > 0.4


def test_a_folder_with_no_images_is_refused(cli, tmp_path):
    assert "no JPEG or PNG" in cli("train", "features", tmp_path, fails=True).error
