"""`duskloc train features`, for a few steps."""

import cv2
import numpy as np
import pytest

from duskloc import Frame, load_config
from duskloc.features import Extractor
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


def test_a_folder_with_no_images_is_refused(cli, tmp_path):
    assert "no JPEG or PNG" in cli("train", "features", tmp_path, fails=True).error
