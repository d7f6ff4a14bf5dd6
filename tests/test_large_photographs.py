"""A photograph is enhanced in pieces, to bound the memory. No seam may show."""

import tracemalloc

import cv2
import numpy as np
import pytest

from duskloc import Frame, load_config
from duskloc.enhance import eainda, make_enhancer, transformer


@pytest.mark.parametrize("method", ["nealmf", "transformer"])
def test_pieces_give_the_same_picture_in_little_memory(monkeypatch, method):
    random = np.random.default_rng(0)
    image = cv2.resize(random.integers(5, 40, (6, 8, 3), np.uint8), (1201, 901))
    image += random.integers(0, 4, image.shape, np.uint8)
    enhance = make_enhancer(load_config("default", {"enhance": {"method": method}}))
    monkeypatch.setattr(eainda, "BAND_PIXELS", image.size)
    whole = enhance(Frame(0, image)).image
    monkeypatch.setattr(eainda, "BAND_PIXELS", 2**13)
    monkeypatch.setattr(transformer, "MOST_PIXELS", 2**17)
    tracemalloc.start()
    pieces = enhance(Frame(0, image)).image
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cv2.absdiff(whole, pieces).max() <= 2 and peak < 5 * image.nbytes
