"""The score by itself, and what one view counts for."""

from dataclasses import replace

import numpy as np
import pytest

from duskloc import Map, Pipeline, sim
from duskloc.geometry import planar_pose
from duskloc.keypoints.view import View
from duskloc.localize.evidence import Comparison, contradiction, weigh
from duskloc.localize.guided import GuidedMatcher
from duskloc.localize.score import CONVINCING, MARGIN, PROVEN, Score, leads

FITS = (CONVINCING,)


def drive_on(scores, evidence, views, chosen=None):
    """`evidence` has, for each, what a frame says of it and perhaps what that is worth over a view."""
    for _ in range(10 * views):
        for score, each in zip(scores, evidence, strict=True):
            score.see(*each)
            score.settle(0.1, score is chosen)


def test_one_convincing_view_is_enough_where_it_has_no_rival():
    score = Score()
    score.see(CONVINCING)
    assert score.beats_unmapped and leads(score, [])


def test_views_that_fit_in_part_never_add_up_to_a_pose():
    score = Score()
    drive_on([score], [(0.9 * MARGIN,)], views=20)
    assert not score.beats_unmapped


def test_twins_stay_tied_and_a_small_difference_tells_only_if_it_lasts():
    right, twin = Score(), Score()
    drive_on([right, twin], [FITS, FITS], views=20)
    assert not leads(right, [twin]) and not leads(twin, [right])
    drive_on([right, twin], [FITS, (CONVINCING, -0.3)], views=1)
    assert not leads(right, [twin])
    drive_on([right, twin], [FITS, (CONVINCING, -0.3)], views=3)
    assert leads(right, [twin])


def test_a_pose_that_the_last_frames_refused_is_not_believed_at_its_first_good_one():
    score, believed = Score(), []
    for evidence in 0, CONVINCING, CONVINCING, CONVINCING:
        score.see(evidence)
        believed.append(score.beats_unmapped)
    assert believed == [False, False, False, True]


def test_a_track_that_has_been_outdone_is_not_believed_on_silence():
    track = Score(PROVEN, is_proven=True, has_lapsed=True)
    track.see(0)
    assert not track.beats_unmapped
    track.see(CONVINCING)
    assert track.beats_unmapped


def test_a_proven_track_off_the_map_is_never_outscored_by_a_look_alike():
    track, rival = Score(PROVEN, is_proven=True), Score()
    drive_on([track, rival], [(0,), FITS], views=20, chosen=track)
    assert track.beats_unmapped and leads(track, [rival])


def test_a_contradicted_track_stops_at_once_and_yields_on_the_third_frame():
    track, rival, leaders = Score(PROVEN, is_proven=True), Score(), []
    track.see(CONVINCING)
    for _ in range(3):
        track.see(-PROVEN)
        rival.see(CONVINCING)
        leaders.append((track.beats_unmapped, leads(rival, [track])))
    assert leaders == [(False, False), (False, False), (False, True)]


@pytest.fixture(scope="module")
def observe(map_folder, building):
    """Matches a frame of the drive, with another's image in all but its `kept` columns, at a pose that is `off`."""
    map_ = Map.open(map_folder)
    extract, match, camera = Pipeline(map_).extract, GuidedMatcher(map_), sim.pinhole(320, 240)
    here, there = (sim.drive(each, camera, light="dim", frames=1)[0] for each in (building, sim.Building(seed=5)))

    def observe(kept=slice(None), off=0.0):
        image = there.frame.image.copy()
        image[:, kept] = here.frame.image[:, kept]
        return match(
            View(extract(replace(here.frame, image=image))), planar_pose(0, 0, off) @ here.map_from_camera, 6, 1500
        )

    return observe


def test_the_right_pose_convinces_and_a_wrong_one_is_contradicted(observe):
    right, wrong = observe(), observe(off=3.14)
    assert (weigh(right), contradiction(right)) == (CONVINCING, 0) and weigh(wrong) == 0
    comparison = Comparison([wrong, right])
    assert comparison.evidence(right, True, False) == CONVINCING and comparison.evidence(wrong, True, False) < -MARGIN


def test_the_rest_of_the_view_counts_against_many_inliers_in_one_part(observe):
    part = observe(kept=slice(120, 200))
    assert len(part.landmarks) > 40 and weigh(part) < MARGIN


def test_poses_that_find_nothing_at_all_can_be_compared(observe):
    nowhere = [observe(off=np.pi), observe(off=np.pi)]
    nowhere = [
        replace(
            each,
            keypoints=each.keypoints[:0],
            found=each.found[:0],
            similarities=each.similarities[:0],
            inliers=each.inliers[:0],
        )
        for each in nowhere
    ]
    assert all(Comparison(nowhere).evidence(each, False, False) <= 0 for each in nowhere)
