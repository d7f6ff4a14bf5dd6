"""`duskloc models`, and VGG-16 from either source."""

import sys
from importlib.util import find_spec

import cv2
import huggingface_hub
import numpy as np
import onnx
import pytest

from duskloc import load_config, sim
from duskloc.config.runtime import RuntimeConfig
from duskloc.features.vgg import Vgg
from duskloc.models import MODELS, download, model_path, vgg16
from duskloc.process.runtime import Network


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DUSKLOC_MODELS", str(tmp_path / "models"))
    return tmp_path / "models"


@pytest.fixture(scope="module")
def image(building):
    """(1, 3, 96, 128) BGR"""
    return sim.survey(building, sim.pinhole(128, 96))[3].frame.image.transpose(2, 0, 1)[None].astype(np.float32).copy()


def run(path, image):
    return Network(path, RuntimeConfig(device="cpu"))(image)[0]


def cosine(first, second):
    return first.ravel() @ second.ravel() / np.linalg.norm(first) / np.linalg.norm(second)


def test_the_list_says_what_is_there(cli, cache):
    listed = cli("models").out
    assert all(name in listed for name in MODELS) and f"{cache}/vgg16.onnx: not fetched" in listed
    assert "choose from" in cli("models", "fetch", "vgg19", fails=True).error


def test_a_failed_download_or_export_leaves_the_old_file(cli, cache, monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    monkeypatch.setitem(sys.modules, "keras", None)
    cache.mkdir()
    (cache / "vgg16.onnx").write_text("old")
    assert "cannot download" in cli("models", "fetch", "vgg16", "--force", fails=True).error
    assert "`keras` extra" in cli("models", "keras", fails=True).error
    assert [path.read_text() for path in cache.iterdir()] == ["old"]


def test_the_timm_export_computes_what_torch_does(cli, cache, image, tmp_path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file

    weights = load_file(download("timm/vgg16.tv_in1k"))
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    x = (torch.tensor(image).flip(1) / 255 - mean) / deviation
    for layer in range(29):
        if f"features.{layer}.weight" in weights:
            x = torch.conv2d(
                x, weights[f"features.{layer}.weight"], weights[f"features.{layer}.bias"], padding=1
            ).relu()
        elif layer in (4, 9, 16, 23):
            x = torch.max_pool2d(x, 2)
    onnx.save(vgg16.timm_graph(), tmp_path / "float.onnx")
    assert np.allclose(run(tmp_path / "float.onnx", image), x, atol=1e-3)
    cli("models", "fetch", "vgg16")
    assert cosine(run(model_path("vgg16"), image), x.numpy()) > 0.98
    digests = {Vgg(load_config("paper", {"features": {"model": m}})).digest for m in (None, tmp_path / "float.onnx")}
    assert len(digests) == 1


def test_the_keras_export_computes_what_keras_does(cli, cache, image, tmp_path, monkeypatch):
    """With random weights, so that nothing is downloaded: the layout and the preprocessing are what can go wrong."""
    if not find_spec("tensorflow"):
        monkeypatch.setenv("KERAS_BACKEND", "torch")
        pytest.importorskip("torch")
    keras = pytest.importorskip("keras")
    model, rng = keras.applications.VGG16(include_top=False, weights=None), np.random.default_rng(0)
    model.set_weights([rng.normal(0, (2 / np.prod(w.shape[:-1])) ** 0.5, w.shape) for w in model.get_weights()])
    model.save_weights(tmp_path / "vgg.weights.h5")
    rgb = cv2.cvtColor(image[0].transpose(1, 2, 0), cv2.COLOR_BGR2RGB)[None]
    convolutions = keras.Model(model.input, model.get_layer("block5_conv3").output)
    expected = convolutions.predict_on_batch(keras.applications.vgg16.preprocess_input(rgb)).transpose(0, 3, 1, 2)
    onnx.save(vgg16.keras_graph(model), tmp_path / "float.onnx")
    assert abs(run(tmp_path / "float.onnx", image) - expected).max() < 1e-4 * expected.max()
    cli("models", "keras", "--weights", tmp_path / "vgg.weights.h5")
    assert cosine(run(model_path("vgg16"), image), expected) > 0.99
    assert "cannot load" in cli("models", "keras", "--weights", tmp_path / "none.h5", fails=True).error
