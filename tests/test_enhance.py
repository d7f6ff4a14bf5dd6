"""What every enhancer promises, and `duskloc enhance`."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from duskloc import Frame, load_config, sim
from duskloc.enhance import Enhancer, make_enhancer
from duskloc.files.images import to_grey

METHODS = ["gain", "nealmf", "transformer"]


def enhancer(method, **settings):
    enhance = make_enhancer(load_config("default", {"enhance": {"method": method, **settings}}))
    return lambda image: enhance(Frame(0, image)).image


@pytest.fixture(scope="module")
def view(building):
    render, pose = sim.Renderer(building, sim.pinhole(320, 240)), sim.survey(building).map_from_cameras[3]
    return lambda light, seed=0: render(pose, light, noise_seed=seed)


def test_none_hands_on_the_frame_itself():
    frame = Frame(1, np.ones((4, 4), np.uint16))
    assert make_enhancer(load_config("default", {"enhance": {"method": "none"}}))(frame) is frame


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("method", "reading"), [*((method, "mended") for method in METHODS), ("nealmf", "printed")])
def test_any_size_depth_and_content(method, reading):
    enhance = make_enhancer(load_config("default", {"enhance": {"method": method, "reading": reading}}))
    rng = np.random.default_rng(0)
    for shape in [(1, 1), (1, 9, 3), (7, 1, 3), (33, 47), (61, 50, 3), (3, 900)]:
        noise, camera = rng.integers(40, size=shape), sim.pinhole(shape[1], shape[0])
        for image in [
            noise.astype(np.uint8),
            noise.astype(np.uint16),
            np.zeros(shape, "u1"),
            np.full(shape, 255, "u1"),
        ]:
            before = image.copy()
            frame = enhance(Frame(7, image[::-1], camera))
            assert (frame.stamp, frame.camera, frame.image.shape, frame.image.dtype) == (7, camera, shape, np.uint8)
            assert np.array_equal(image, before)


@pytest.mark.parametrize("method", METHODS)
def test_a_dark_view_comes_to_look_like_the_lit_one(method, view):
    enhance = enhancer(method)
    for convert in (lambda image: image, lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)):
        dark, lit = convert(view("dim")), convert(view("lit"))
        assert cv2.PSNR(enhance(dark), lit) > cv2.PSNR(dark, lit) + 4


@pytest.mark.parametrize("method", METHODS)
def test_sixteen_bits_that_hold_only_low_values_keep_their_detail(method, view):
    lit = cv2.cvtColor(view("lit"), cv2.COLOR_BGR2GRAY)
    bright = enhancer(method)((lit * (120 / 255)).astype(np.uint16))
    assert bright.mean() > 80 and np.corrcoef(bright.ravel(), lit.ravel())[0, 1] > 0.85


@pytest.mark.parametrize("method", METHODS)
def test_no_flicker_from_noise_hot_pixels_or_a_slow_fade(method, view):
    enhance, frames = enhancer(method), [view("dark", seed) for seed in range(6)]
    frames[3][100, 100] = 255
    assert np.ptp([enhance(frame).mean() for frame in frames]) < 3.5
    lit, dither = view("lit"), np.random.default_rng(0).random((240, 320, 3))
    means = [enhance((lit * share + dither).astype(np.uint8)).mean() for share in 0.97 ** np.arange(1, 80)]
    assert abs(np.diff(means)).max() < 6  # the input's own first step is about 4


@pytest.mark.parametrize("method", ["gain", "transformer"])
def test_a_well_lit_view_is_left_nearly_alone(method, view):
    assert cv2.absdiff(enhancer(method)(view("lit")), view("lit")).mean() < 3


@pytest.mark.parametrize("method", ["nealmf", "transformer"])
@pytest.mark.parametrize(("features", "size"), [("dusknet", (1280, 720)), ("vlmsf", (1301, 733))])
def test_a_large_frame_is_binned_for_the_extractor_and_whole_for_the_eye(method, features, size, view):
    config = load_config("default", {"enhance": {"method": method}, "features": {"method": features}})
    stage, frame = Enhancer(config), Frame(7, cv2.resize(view("dim"), size), sim.pinhole(*size), "rear")
    binned, whole = stage(frame), make_enhancer(config)(frame).image
    assert (binned.stamp, binned.camera, binned.camera_name) == (7, frame.camera, "rear")
    assert binned.image.ndim == (3 if features == "vlmsf" else 2)
    assert np.array_equal(stage.in_full(frame, binned).image, whole)
    greys = [to_grey(image).astype(float) for image in (binned.image, whole)]
    assert np.corrcoef(*(grey.ravel() for grey in greys))[0, 1] > 0.98
    assert np.abs(cv2.findTransformECC(*np.float32(greys), np.eye(2, 3, dtype="f"), 0)[1][:, 2]).max() < 0.2


@pytest.mark.parametrize("method", METHODS)
def test_a_small_frame_is_enhanced_once_and_whole(method, view):
    stage, frame = Enhancer(load_config("default", {"enhance": {"method": method}})), Frame(0, view("dark"))
    bright = stage(frame)
    assert stage.in_full(frame, bright) is bright and np.array_equal(bright.image, enhancer(method)(frame.image))


def test_denoising_removes_noise(view):
    def noise(enhance):
        return (enhance(view("dark", 1)).astype(float) - enhance(view("dark", 2))).std()

    assert noise(enhancer("transformer", denoising=1)) < 0.8 * noise(enhancer("transformer", denoising=0))


@pytest.mark.parametrize(("method", "decibels"), [("nealmf", 17.5), ("transformer", 18)])
def test_real_dark_photographs(method, decibels, data):
    enhance, folder = enhancer(method), data / "enhance/LOL-eval15"
    pairs = [[cv2.imread(str(folder / s / path.name)) for s in ("low", "high")] for path in (folder / "low").iterdir()]
    assert np.mean([cv2.PSNR(enhance(dark), lit) for dark, lit in pairs]) >= decibels


@pytest.fixture
def photos(tmp_path, view):
    (tmp_path / "in/sub").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "b.c.BMP", "sub/é.png"):
        cv2.imwrite(str(tmp_path / "in" / name), view("dim")[:60, :80])
    (tmp_path / "in/notes.txt").write_text("not an image")
    return tmp_path / "in"


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("method", METHODS)
def test_a_folder_keeps_its_stems(cli, photos, tmp_path, method):
    cli("enhance", photos, tmp_path / "out", "--method", method)
    assert listing(tmp_path / "out") == ["a.jpg", "a.png", "b.c.png", "sub/é.png"]
    expected = enhancer(method)(cv2.imread(str(photos / "a.png")))
    assert np.array_equal(cv2.imread(str(tmp_path / "out/a.png")), expected)


def test_the_method_comes_from_the_preset_or_is_the_transformer(cli, photos, tmp_path):
    assert "transformer" in cli("enhance", photos / "a.png", tmp_path / "one.jpg").out
    assert "nealmf" in cli("enhance", photos / "a.jpg", tmp_path / "out", "--preset", "paper").out
    assert (tmp_path / "one.jpg").exists() and listing(tmp_path / "out") == ["a.png"]


def test_nothing_is_overwritten_unasked_and_an_original_never(cli, photos):
    assert "originals" in cli("enhance", photos, photos, "--overwrite", fails=True).error
    cli("enhance", photos, photos / "out", "--method", "gain")
    assert "--overwrite" in cli("enhance", photos, photos / "out", fails=True).error
    cli("enhance", photos, photos / "out", "--method", "gain", "--overwrite")
    assert len(listing(photos / "out")) == 4


def test_a_damaged_image_is_named_and_the_rest_are_written(cli, photos, tmp_path):
    (photos / "0.png").write_bytes(b"\x89PNG cut short")
    assert "0.png" in cli("enhance", photos, tmp_path / "out", "--method", "gain", fails=True).error
    assert len(listing(tmp_path / "out")) == 4


def test_bad_paths_and_models(cli, photos, tmp_path):
    assert "does not exist" in cli("enhance", tmp_path / "nothing", tmp_path / "out", fails=True).error
    assert ".png" in cli("enhance", photos / "a.png", tmp_path / "a.doc", fails=True).error
    assert (
        "not a usable" in cli("enhance", photos, tmp_path / "o", "--enhance.model", photos / "a.png", fails=True).error
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_photograph_comes_out_upright(cli, tmp_path, view, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(view("lit")[:30, :40]).save(tmp_path / "in.png", exif=exif)
    cli("enhance", tmp_path / "in.png", tmp_path / "out.png", "--method", "none")
    assert np.array_equal(Image.open(tmp_path / "out.png"), ImageOps.exif_transpose(Image.open(tmp_path / "in.png")))
