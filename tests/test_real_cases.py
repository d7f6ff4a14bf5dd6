"""Samples of the real recordings in docs/accuracy.md."""

from itertools import islice

import pytest

from duskloc import Pipeline, State, load_config, open_sequence
from duskloc.mapping import build_map
from duskloc.score import score

TRACK, SINGLE = (load_config("default", {"localize": {"mode": mode}}) for mode in ("track", "single"))


def recorded(data, case, half):
    return open_sequence(data / "cases" / case / half, TRACK.source, truth=True)


def localize(map_, config, samples):
    pipeline = Pipeline(map_, config)
    estimates = [pipeline(sample.frame, sample.odom_from_camera) for sample in samples]
    return estimates, score([each.map_from_camera for each in estimates], [s.map_from_camera for s in samples])


@pytest.fixture(scope="module")
def albert(data, tmp_path_factory):
    """A map of every other frame of the survey, and the query."""
    survey = islice(recorded(data, "albert", "map"), 0, None, 2)
    return build_map(survey, tmp_path_factory.mktemp("albert") / "map", TRACK), list(recorded(data, "albert", "query"))


def test_a_real_robot_is_followed_along_its_corridor_and_through_an_unmapped_office(albert):
    map_, query = albert
    estimates, result = localize(map_, TRACK, query[535:690])
    assert result.wrong == 0 and result.usable >= 97 and result.fine >= 80
    assert sum(estimate.state is State.OFF_MAP for estimate in estimates) > 30


@pytest.mark.parametrize("config", [SINGLE, TRACK], ids=["single", "track"])
def test_the_corridors_poster_in_an_unmapped_office_gives_no_wrong_pose(albert, config):
    map_, query = albert
    estimates, result = localize(map_, config, query[368:380] + query[400:415])
    assert result.wrong == 0 and estimates[-1].state is State.TRACKING


def test_an_infrared_query_is_placed_in_a_colour_map(data, tmp_path):
    map_ = build_map(recorded(data, "infrared", "map"), tmp_path / "map", SINGLE)
    result = localize(map_, SINGLE, list(recorded(data, "infrared", "query")))[1]
    assert result.wrong == 0 and result.fine >= 92 and result.median_cm < 3


def test_a_poster_seen_edge_on_gives_no_pose_that_has_swung_about_it(albert):
    map_, query = albert
    assert localize(map_, SINGLE, query[143:149] + query[667:671])[1].wrong == 0
