"""The faults do what they say and no more, and scenarios are repeatable, varied and fair."""

import numpy as np
import pytest

from duskloc import sim
from duskloc.geometry import invert, planar_pose, separation
from duskloc.sim import faults


@pytest.fixture(scope="module")
def samples(building):
    return list(sim.drive(building, sim.pinhole(64, 48), light="dim", frames=8, rate=3))


def steps(samples):
    bases = np.array([each.odom_from_camera for each in samples]) @ invert(sim.MOUNTING)
    return invert(bases[:-1]) @ bases[1:]


def test_a_frozen_or_covered_camera_changes_only_those_images(samples):
    spoilt = faults.cover(faults.freeze(samples, 2, 4), 5, 7)
    assert [each.frame.stamp for each in spoilt] == [each.stamp for each in samples]
    assert [a is b for a, b in zip(samples, spoilt, strict=True)] == [k in (0, 1, 4, 7) for k in range(8)]
    assert all(np.array_equal(spoilt[k].frame.image, samples[1].frame.image) for k in (2, 3))
    assert spoilt[5].frame.image.mean() < 5 and not np.array_equal(spoilt[5].frame.image, spoilt[6].frame.image)


def test_faults_of_odometry_change_only_their_own_steps(samples):
    leap, expected = planar_pose(1, -0.5, 0.3), steps(samples)
    spoilt = faults.slip(faults.carry(faults.jump_odometry(samples, 2, leap), 4, 6), 7, 8, factor=1.5)
    expected[1], expected[3:5] = expected[1] @ leap, np.eye(4)
    assert np.allclose(steps(spoilt)[:6], expected[:6])
    assert np.allclose(steps(spoilt)[6, :3, 3], 1.5 * expected[6, :3, 3])
    missed = faults.jump_odometry(faults.miss_odometry(samples, 1, 3), 5, leap)
    assert [each.odom_from_camera is None for each in missed] == [k in (1, 2) for k in range(8)]


def test_scenarios_cover_every_layout_and_fault_on_routes_that_are_free():
    scenarios = [sim.Scenario(seed) for seed in range(30)]
    assert len({each.layout for each in scenarios}) == 5
    assert len({event.name for each in scenarios for event in each.events}) == 10
    for each in scenarios:
        assert 100 <= each.metres.sum() < 101
        assert each.building.rearranged(each.moved, each.seed).is_free(each.map_from_bases[:, :2, 3], 0.15).all()


def test_only_the_unseen_part_of_a_lift_ride_is_excused():
    scenarios = (sim.Scenario(seed, metres=25) for seed in range(200))
    scenario = next(each for each in scenarios if [event.name for event in each.events] == ["lift"])
    ride, drive = scenario.events[0].frames, scenario.drive()
    before, after = drive[ride.start - 1], drive[ride.stop - 1]
    assert separation(before.map_from_camera, after.map_from_camera)[0] == pytest.approx(3.5)
    assert np.allclose(before.odom_from_camera, after.odom_from_camera)
    excused = np.flatnonzero(~scenario.knowable)
    assert excused[0] == ride.start and len(ride) <= len(excused) < len(ride) + 20
    assert np.array_equal(drive[-1].frame.image, sim.Scenario(scenario.seed, metres=25).drive()[-1].frame.image)
