import numpy as np
import pytest

from duskloc.maps.index import EXACT_KEYFRAMES, PlaceIndex
from small_maps import unit_rows


def test_a_three_image_map_asked_for_ten_neighbours_gives_three() -> None:
    places = unit_rows(np.random.default_rng(0), 3, 16)
    keyframes, similarities = PlaceIndex(places).search(places[1], 10)
    assert keyframes.tolist() == np.argsort(-places @ places[1]).tolist()
    np.testing.assert_allclose(similarities, places[keyframes] @ places[1], atol=1e-6)


@pytest.mark.parametrize("count", [3, EXACT_KEYFRAMES + 1])
def test_a_nan_descriptor_never_becomes_the_last_keyframe(count: int) -> None:
    places = unit_rows(np.random.default_rng(0), count, 128)
    places[-1] = np.nan
    index = PlaceIndex(places)
    assert len(index.search(places[-1], 10)[0]) == 0
    assert sorted(index.search(places[0], count)[0]) == list(range(count - 1))


@pytest.mark.parametrize("offset", [0, 1], ids=["centred", "all-positive"])
def test_the_large_index_finds_what_an_exact_search_finds(offset: int) -> None:
    generator = np.random.default_rng(1)
    places = unit_rows(generator, 10_000, 500) + offset * 0.15
    places = (places / np.linalg.norm(places, axis=1, keepdims=True)).astype(np.float32)
    index = PlaceIndex(places)
    assert not index.exact
    for keyframe in range(0, len(places), 200):
        query = places[keyframe] + 2 * np.sqrt(places.var(axis=0).sum()) * unit_rows(generator, 500)
        keyframes, similarities = index.search(query, 10)
        assert set(keyframes) == set(np.argsort(-(places @ query))[:10])
        assert len(keyframes) == 10 and (np.diff(similarities) <= 0).all()
