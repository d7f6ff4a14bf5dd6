"""Stretches of the campaign in which the localizer is most easily fooled."""

import numpy as np
import pytest

from duskloc import Pipeline, load_config, sim
from duskloc.mapping import build_map
from duskloc.score import is_wrong, pose_errors


@pytest.mark.parametrize(
    ("seed", "frames", "posed"),
    [
        pytest.param(54, slice(30, 60), 0, id="exact twins, of which the other was surveyed from nearer by"),
        pytest.param(49, slice(355, 382), 10, id="kidnapped to a corridor like the old one"),
        pytest.param(33, slice(320, 362), 12, id="a lift to a floor that differs only in its stock"),
        pytest.param(73, slice(200, 230), 25, id="the odometry jumps in front of moved shelves"),
        pytest.param(196, slice(236, 300), 10, id="round a blank corner into an aisle whose shelves were slid"),
        pytest.param(250, slice(0, 40), 0, id="aisles that look alike, and a gap in the map of the right one"),
        pytest.param(302, slice(325, 360), 10, id="the odometry jumps in front of a shelf that was turned"),
        pytest.param(318, slice(0, 10), 0, id="starting before a poster that also hangs in a mapped place"),
        pytest.param(360, slice(170, 225), 10, id="the odometry jumps unseen, and the wrong twin fits better"),
    ],
)
def test_no_pose_is_wrong(seed, frames, posed, tmp_path):
    scenario = sim.Scenario(seed)
    pipeline = Pipeline(build_map(scenario.survey(), tmp_path / "map", load_config()))
    samples = scenario.drive()[frames]
    if posed:
        pipeline.localize.set_pose(samples[0].map_from_camera, 1e-4 * np.eye(6))
    poses = [pipeline(each.frame, each.odom_from_camera, each.base_from_camera).map_from_camera for each in samples]
    metres, degrees = pose_errors(poses, [each.map_from_camera for each in samples])
    assert not (is_wrong(metres, degrees) & scenario.knowable[frames]).any()
    assert np.sum(metres < 0.1) >= posed
