"""The Transformer enhancer's equations, training and export."""

import cv2
import numpy as np
import pytest

from duskloc import Frame, load_config, sim
from duskloc.enhance import make_enhancer

torch = pytest.importorskip("torch")

from duskloc.train.enhancer import losses, run  # noqa: E402
from duskloc.train.enhancer.model import Enhancer, interpolation  # noqa: E402
from duskloc.train.enhancer.options import Architecture, LossWeights  # noqa: E402
from duskloc.train.enhancer.transformer import Hdfn, Mdta  # noqa: E402

TINY = ["--network.width", 4, "--network.blocks", 1, "--network.side", 16, "--batch", 2, "--device", "cpu"]


@pytest.fixture(autouse=True)
def seeded():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def test_each_iteration_of_the_curve_has_its_own_slice():
    image, values = torch.rand(1, 3, 10, 14), torch.linspace(-0.5, 1, 6)
    steps = [image]
    for value in values:
        steps.append(steps[-1] + value * steps[-1] * (1 - steps[-1]))
    middle, final = Enhancer(Architecture()).brighten(image, values.view(1, 6, 1, 1, 1).expand(1, 6, 3, 32, 32))
    assert torch.allclose(middle, steps[3], atol=1e-5) and torch.allclose(final, steps[6], atol=1e-5)


def test_resizing_by_matrices_is_bilinear():
    small, cpu = torch.rand(32, 32), torch.device("cpu")
    large = interpolation(75, 32, cpu) @ small @ interpolation(100, 32, cpu).T
    assert np.allclose(large, cv2.resize(small.numpy(), (100, 75)), atol=1e-4)


@torch.no_grad()
def test_attention_is_between_channels_and_hardswish_gates():
    x, attention, feed = torch.randn(1, 4, 5, 6), Mdta(4, heads=1), Hdfn(4, "hardswish")
    query, key, value = attention.project(x)[0].flatten(1).chunk(3)
    cosines = torch.tensor([[torch.cosine_similarity(q, k, 0) for k in key] for q in query])
    assert torch.allclose(attention(x), x + attention.out((cosines.softmax(1) @ value).view(x.shape)), atol=1e-5)
    gate, value = feed.project(x).chunk(2, 1)
    assert torch.allclose(feed(x), x + feed.out(gate * (gate + 3).clamp(0, 6) / 6 * value), atol=1e-5)


def test_the_five_losses_on_images_worked_by_hand():
    flat, halves = torch.full((1, 3, 256, 256), 0.2), torch.full((1, 3, 256, 256), 0.2)
    halves[..., 128:] = 0.7
    assert losses.spatial_loss(halves, flat) == pytest.approx(2 * 0.5**2 / 63, rel=1e-4)
    assert losses.spatial_loss(halves + 0.1, halves) == pytest.approx(0, abs=1e-9)
    assert losses.exposure_loss(halves, 0.6) == pytest.approx((0.4 + 0.1) / 2, rel=1e-4)
    assert losses.colour_loss(flat * torch.tensor([1, 2, 4]).view(3, 1, 1)) == pytest.approx(
        0.04 + 0.16 + 0.36, rel=1e-4
    )
    assert losses.variation_loss(halves) == pytest.approx(0.5**2 / 256, rel=1e-4)
    slope = 0.01 * torch.arange(8) - 0.02 * torch.arange(8)[:, None]
    assert losses.smoothness_loss(slope.expand(1, 6, 3, 8, 8)) == pytest.approx(3 * 0.03**2, rel=1e-4)


@pytest.mark.parametrize("reading", ["adaptive", "printed"])
@pytest.mark.parametrize("name", ["spatial", "exposure", "colour", "variation"])
def test_each_image_loss_reaches_the_intermediate_and_the_final_image(name, reading):
    weights = LossWeights(
        **dict.fromkeys(["spatial", "exposure", "colour", "variation"], 0) | {name: 1}, reading=reading
    )
    stages = tuple(torch.rand(1, 3, 64, 64, requires_grad=True) for _ in range(2))
    losses.total_loss(0.1 * torch.rand(1, 3, 64, 64), stages, torch.zeros(1, 6, 3, 32, 32), weights).backward()
    assert all(stage.grad.abs().sum() > 0 for stage in stages)


def test_the_size_of_the_paper_is_a_configuration():
    with torch.device("meta"):
        model = Enhancer(Architecture(width=48, blocks=(4, 6, 6, 8), side=256, iterations=8))
        assert model.curves(torch.empty(1, 3, 256, 256)).shape == (1, 8, 3, 256, 256)
    assert 60e6 < 4 * sum(parameter.numel() for parameter in model.parameters()) < 110e6  # its "99 M" are bytes


def test_training_resumes_learns_and_exports_what_torch_computes(cli, survey_folder, building, tmp_path, monkeypatch):
    command = ["train", "enhancer", survey_folder, *TINY, "--steps", 60, "--rate", 0.02, "--out"]
    save = run._save

    def save_then_stop(model, optimizer, options, step):
        save(model, optimizer, options, step)
        if step == 20:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(run, "export", lambda _, path: path.touch())
        cli(*command, tmp_path / "whole")
        patch.setattr(run, "CHECKPOINT_SECONDS", 0)
        patch.setattr(run, "_save", save_then_stop)
        cli(*command, tmp_path / "cut", fails=True)
    assert "another network" in cli(*command, tmp_path / "cut", "--network.gate", "relu", fails=True).error
    assert "from step 20" in cli(*command, tmp_path / "cut").err
    whole, resumed = (torch.load(tmp_path / name / "checkpoint.pt")["model"] for name in ("whole", "cut"))
    assert all(torch.allclose(whole[key], resumed[key], atol=1e-5) for key in whole)

    dark = sim.drive(building, sim.pinhole(208, 144), light="dark", frames=1)[0].frame.image
    settings = {"method": "transformer", "model": tmp_path / "cut/enhancer.onnx", "denoising": 0}
    bright = make_enhancer(load_config("default", {"enhance": settings}))(Frame(0, dark)).image
    model, planes = Enhancer(Architecture(width=4, blocks=(1,), side=16)), torch.tensor(dark).permute(2, 0, 1)[None]
    model.load_state_dict(resumed)
    expected = model(planes, model.thumbnail(planes / 255))[0][0].permute(1, 2, 0).numpy()
    assert abs(bright.astype(int) - expected).max() <= 1 and bright.mean() > 2 * dark.mean()


def test_training_refuses_what_it_cannot_use(cli, tmp_path):
    command = ["train", "enhancer", tmp_path, "--out", tmp_path]
    assert "readable images" in cli(*command, fails=True).error
    assert "network.side" in cli(*command, "--network.side", 20, fails=True).error
    if not torch.cuda.is_available():
        assert "no GPU" in cli(*command, "--device", "cuda", fails=True).error
    (tmp_path / "checkpoint.pt").write_text("something else")
    assert "not a checkpoint" in cli(*command, fails=True).error
