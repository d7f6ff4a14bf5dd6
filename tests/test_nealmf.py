"""Each step of NEALMF against its equations, and where the mended reading departs from them."""

import cv2
import numpy as np
import pytest

import literal_nealmf as literal
from duskloc import sim
from duskloc.enhance import eainda, nealmf


@pytest.fixture(scope="module")
def dark(building):
    return sim.drive(building, light="dim", frames=1)[0].frame.image


@pytest.fixture(scope="module")
def small(dark):
    """With no black pixel, where the equations divide by zero."""
    return cv2.resize(dark, (160, 120), interpolation=cv2.INTER_AREA) + np.uint8(2)


@pytest.fixture(scope="module")
def grey(small):
    return (small @ [0.114, 0.587, 0.299]).astype(np.float32)


def gap(fast, slow):
    return abs(fast.astype(float) - slow)


def test_normalizing_and_the_curve(grey):
    level = eainda.normalize(grey, grey.min(), grey.max())
    assert gap(level, literal.normalize(grey)).max() < 1e-6
    assert gap(eainda.printed_curve(level), literal.curve(level)).max() < 1e-6


@pytest.mark.parametrize("scale", eainda.SCALES)
def test_surround(grey, scale):
    assert (
        gap(eainda.Surround(grey, scale).of(slice(None)), slow := literal.surround(grey, scale)) / slow
    ).max() < 0.02


def test_contrast_and_colour(small, grey):
    lifted = literal.curve(literal.normalize(grey)).astype(np.float32)
    bright = eainda.add_contrast(
        lifted, grey, [eainda.Surround(grey, scale).of(slice(None)) for scale in eainda.SCALES], 0
    )
    assert gap(bright, literal.contrast(lifted, grey)).max() < 1
    planes = eainda.restore_colour(bright, grey, cv2.split(small.astype(np.float32)), 0)
    assert gap(cv2.merge(planes), literal.colour(bright, grey, small)).max() < 0.51


def test_balance(small):
    blue, green, _ = cv2.split(cv2.convertScaleAbs(small, alpha=250 / small.max()))
    balanced = eainda.balance(blue, green, printed=True)
    assert gap(balanced, literal.balance(blue.astype(float), green.astype(float))).max() < 0.51


def test_low_pass_by_spectrum_and_by_blur(dark):
    plane = eainda.eainda(dark[..., 1].copy(), printed=False)
    slow = literal.low_pass(plane)
    assert gap(nealmf.fourier_low_pass(plane), slow).max() < 0.51
    assert gap(nealmf.low_pass(plane), slow)[8:-8, 8:-8].max() < 1.5


@pytest.mark.parametrize(("channels", "patch", "search"), [(1, 3, 5), (3, 3, 5), (3, 7, 21)])
def test_non_local_means(channels, patch, search):
    noisy = np.random.default_rng(0).normal(100, 2.5, (24, 24, channels)).astype(np.uint8)
    noisy[:, 12:] += 40
    slow = literal.non_local_means(noisy.astype(float), patch, search)
    assert gap(np.atleast_3d(nealmf.non_local_means(noisy, patch, search)), slow).mean() < 0.4
    assert gap(noisy, slow).mean() > 0.8


def test_unsharp(small):
    plane = cv2.convertScaleAbs(small[..., 1], alpha=3)
    assert gap(nealmf.unsharp(plane), literal.unsharp(plane.astype(float))).max() < 1.5


def test_the_printed_reading_is_the_equations_in_a_row(small):
    image = small[40:64, 60:92].copy()
    planes = literal.eainda(image.astype(float)).transpose(2, 0, 1)
    denoised = literal.non_local_means(np.dstack([literal.low_pass(plane) for plane in planes]), 7, 21)
    slow = np.dstack([literal.unsharp(plane) for plane in denoised.transpose(2, 0, 1)])
    assert gap(nealmf.nealmf(image, printed=True), slow).mean() < 1


def test_the_mended_curve_keeps_white_and_rises():
    levels = np.linspace(0, 1, 256)
    assert eainda.printed_curve(levels)[-1] == 0.75
    for shadows in (0, 100, 200):
        lifted = eainda.aindane_curve(levels, shadows)
        assert lifted[-1] == 1 and (np.diff(lifted) > 0).all()
    assert np.allclose(eainda.aindane_curve(levels, 150), levels)


def test_a_hot_pixel_shifts_only_the_printed_reading(small):
    hot = small.copy()
    hot[30, 30] = 255
    mended, printed = (abs(eainda.eainda(hot, p).mean() - eainda.eainda(small, p).mean()) for p in (False, True))
    assert mended < 1 and printed > 10


def test_mended_balance_never_swaps_two_levels():
    rng = np.random.default_rng(0)
    for _ in range(50):
        plane, green = ((rng.uniform(20, 255) * rng.random((1, 999)) ** rng.uniform(0.1, 9)).astype("u1") for _ in "bg")
        assert (np.diff(eainda.balance(np.sort(plane), green, printed=False).astype(int)) >= 0).all()
