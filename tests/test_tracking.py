"""From frame to frame: coasting, faulty robots, kidnaps, twins, lifts, moved furniture and unmapped rooms."""

from dataclasses import replace

import numpy as np
import pytest

from duskloc import Pipeline, Refusal, State, load_config, sim
from duskloc.geometry import difference, interpolate, planar_pose, separation
from duskloc.mapping import build_map

CAMERA = sim.pinhole(320, 240)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """A building with two corridors that look the same, and its map."""
    building = sim.Building(seed=0, rooms=4, twins=True)
    survey = sim.survey(building, CAMERA, step=0.4, visit_rooms=False)
    return building, build_map(survey, tmp_path_factory.mktemp("twins") / "map", load_config())


def run(pipeline, samples, odometry=True):
    """The estimates, and their errors in metres; NaN where there is no pose."""
    estimates = [pipeline(s.frame, s.odom_from_camera if odometry else None) for s in samples]
    assert all(estimate.fix.inliers for estimate in estimates if estimate.state is State.TRACKING)
    poses = [np.full((4, 4), np.nan) if e.map_from_camera is None else e.map_from_camera for e in estimates]
    return estimates, separation(np.array(poses), np.array([s.map_from_camera for s in samples]))[0]


def covered(sample):
    return replace(sample, frame=replace(sample.frame, image=np.zeros_like(sample.frame.image)))


def down_the_corridor(building, xs):
    return list(sim.Recording(building, [planar_pose(x, -2.6, 0) for x in xs], CAMERA, light="dim", rate=10))


@pytest.mark.parametrize("odometry", [True, False])
def test_every_frame_of_a_night_drive_has_a_pose(pipeline, building, odometry):
    estimates, metres = run(pipeline, list(sim.drive(building, light="night", frames=40, rate=15)), odometry)
    assert {estimate.state for estimate in estimates} == {State.TRACKING} and metres.max() < 0.06


def test_a_covered_lens_coasts_and_is_lost_before_it_is_wrong(pipeline, building):
    samples = list(sim.drive(building, CAMERA, light="dim", frames=90, rate=5))
    estimates, metres = run(pipeline, [*samples[:3], *map(covered, samples[3:-2]), *samples[-2:]])
    states = [estimate.state for estimate in estimates]
    coasted = states.count(State.COASTING)
    assert states == [State.TRACKING] * 3 + [State.COASTING] * coasted + [State.LOST] * (85 - coasted) + states[:2]
    assert 10 <= coasted < 60 and np.nanmax(metres) < 0.3
    assert (np.diff([np.linalg.det(estimate.covariance) for estimate in estimates[2 : 3 + coasted]]) > 0).all()
    assert all(estimate.fix is None and estimate.reason for estimate in estimates[3:-2])


def test_without_odometry_it_coasts_for_a_moment_only(pipeline, building):
    samples = list(sim.drive(building, CAMERA, light="dim", frames=25))
    estimates, metres = run(pipeline, [*samples[:8], *map(covered, samples[8:])], odometry=False)
    assert estimates[8].state is State.COASTING and estimates[-1].state is State.LOST and np.nanmax(metres) < 0.1


@pytest.mark.parametrize("odometry", [True, False])
def test_a_carried_robot_recovers_and_never_publishes_its_old_place(pipeline, building, odometry):
    drive = sim.drive(building, CAMERA, light="dim")
    carried = [drive[number + 250] for number in range(5, 12)]
    blind_to_it = [replace(s, odom_from_camera=drive[5 + n].odom_from_camera) for n, s in enumerate(carried)]
    restamped = [replace(s, frame=replace(s.frame, stamp=drive.stamps[5 + n])) for n, s in enumerate(blind_to_it)]
    estimates, metres = run(pipeline, [*(drive[number] for number in range(5)), *restamped], odometry)
    assert [estimate.state for estimate in estimates[5:8]] == [State.AMBIGUOUS, State.AMBIGUOUS, State.TRACKING]
    assert np.nanmax(metres) < 0.1 and metres[-1] < 0.05


def test_a_robot_carried_off_the_map_stops_publishing(pipeline, building):
    here, there = (list(sim.drive(place, CAMERA, light="dim", frames=20)) for place in (building, sim.Building(seed=5)))
    estimates, _ = run(pipeline, here[:5] + there[5:])
    assert all(estimate.map_from_camera is None for estimate in estimates[5:])


def test_one_stray_frame_does_not_move_the_track(pipeline, building):
    drive = sim.drive(building, CAMERA, light="dim")
    samples = [drive[number] for number in range(8)]
    samples[4] = replace(samples[4], frame=replace(drive[250].frame, stamp=samples[4].stamp))
    estimates, metres = run(pipeline, samples)
    assert estimates[4].map_from_camera is None and np.delete(metres, 4).max() < 0.05


def test_odometry_that_is_not_a_number_is_passed_over(pipeline, building):
    samples = list(sim.drive(building, CAMERA, light="dim", frames=5))
    samples[2] = replace(samples[2], odom_from_camera=np.full((4, 4), np.nan))
    assert run(pipeline, samples)[1].max() < 0.05


def test_stamps_that_go_back_start_afresh(pipeline, building):
    drive = sim.drive(building, CAMERA, light="dim")
    assert run(pipeline, [drive[number] for number in (250, 251, 252, 0, 1)])[1].max() < 0.05


def test_twin_corridors_are_ambiguous_from_cold_however_long_one_looks(twins):
    building, map_ = twins
    estimates, _ = run(Pipeline(map_), down_the_corridor(building, [0.0] * 12))
    assert {estimate.state for estimate in estimates} == {State.AMBIGUOUS}
    assert all(estimate.map_from_camera is None for estimate in estimates)


def test_a_rough_initial_pose_tells_twins_apart_and_the_track_never_jumps(twins):
    building, map_ = twins
    pipeline, samples = Pipeline(map_), down_the_corridor(building, np.arange(-1, 1, 0.06))
    pipeline.localize.set_pose(planar_pose(-0.7, -2.3, 0.2) @ sim.MOUNTING, np.diag([0.25, 0.25, 0, 0, 0, 0.07]))
    samples[10:14] = map(covered, samples[10:14])
    assert run(pipeline, samples)[1].max() < 0.1
    pipeline.localize.reset()
    assert pipeline(samples[17].frame).state is State.AMBIGUOUS


@pytest.fixture(scope="module")
def night(building):
    """Three metres at 8 Hz."""
    return list(sim.drive(building, CAMERA, light="dim", frames=40, rate=8))


def states(estimates):
    return {estimate.state for estimate in estimates}


def test_a_frozen_camera_is_named_and_the_wheels_carry_on(pipeline, night):
    estimates, metres = run(pipeline, sim.faults.freeze(night, 10, 30))
    assert states(estimates[10:30]) == {State.COASTING} and metres.max() < 0.12
    assert {estimate.reason for estimate in estimates[10:30]} == {Refusal.FROZEN}


def test_a_frozen_camera_without_odometry_is_lost_before_it_is_wrong(pipeline, night):
    estimates, metres = run(pipeline, sim.faults.freeze(night[:25], 10, 25), odometry=False)
    assert State.TRACKING not in states(estimates[10:]) and np.nanmax(metres) < 0.15


def test_one_image_sent_again_and_again_by_a_still_robot_keeps_its_pose(pipeline, night):
    still = [replace(night[0], frame=replace(night[0].frame, stamp=s.stamp)) for s in night[:6]]
    assert states(run(pipeline, still)[0]) == {State.TRACKING}


@pytest.mark.parametrize(("leap", "is_blind"), [(0.3, False), (-0.4, False), (1.5, True)])
def test_a_jump_of_the_odometry_moves_no_pose(pipeline, night, leap, is_blind):
    samples = sim.faults.jump_odometry(night[:22], 14, planar_pose(leap, 0, 0))
    assert run(pipeline, sim.faults.cover(samples, 10, 10 + 8 * is_blind))[1].max() < 0.1


@pytest.mark.parametrize("factor", [0, 1.8])
def test_wheels_that_slip_or_stand_still_do_not_drag_the_pose(pipeline, building, factor):
    samples = sim.faults.slip(sim.drive(building, CAMERA, light="dim", frames=22, rate=3), 8, 18, factor)
    metres = run(pipeline, samples)[1]
    assert np.nanmax(metres) < 0.25 and np.mean(metres < 0.1) > 0.8


def test_coasting_outlasts_a_missed_lookup_and_someone_in_front_of_the_lens(pipeline, night):
    samples = sim.faults.miss_odometry(sim.faults.cover(night[:26], 8, 26), 12, 13)
    stranger = sim.drive(sim.Building(seed=5), CAMERA, light="dim", frames=1)[0].frame.image
    samples[16] = replace(samples[16], frame=replace(samples[16].frame, image=stranger))
    estimates, metres = run(pipeline, samples)
    assert states(estimates[8:16] + estimates[17:]) == {State.COASTING} and np.nanmax(metres) < 0.12


def test_coasting_outlasts_odometry_that_is_read_unevenly(pipeline, building):
    samples = sim.faults.cover(sim.drive(building, CAMERA, light="dim", frames=30), 5, 30)
    for number in range(6, 30, 3):  # these readings are half a frame old
        late = interpolate(samples[number - 1].odom_from_camera, samples[number].odom_from_camera, 0.5)
        samples[number] = replace(samples[number], odom_from_camera=late)
    assert states(run(pipeline, samples)[0][5:]) == {State.COASTING}


def test_wheels_that_stop_dead_in_the_dark_give_no_pose_until_the_camera_sees_again(pipeline, building):
    samples = sim.faults.cover(sim.drive(building, CAMERA, light="dim", frames=12, rate=3), 4, 9)
    estimates, metres = run(pipeline, sim.faults.carry(samples, 5, 9))
    assert all(estimate.map_from_camera is None for estimate in estimates[5:9]) and np.nanmax(metres) < 0.1


def test_a_still_robot_has_its_pose_as_soon_as_the_lights_come_on(pipeline, building):
    standing = sim.Recording(building, sim.drive(building).map_from_bases[[0] * 8], CAMERA, light="dim", rate=8)
    estimates, metres = run(pipeline, sim.faults.cover(standing, 0, 5))
    assert states(estimates[:5]) == {State.INITIALIZING} and metres[5:].max() < 0.05


def test_moved_furniture_does_not_pull_the_pose_along(tmp_path):
    plain = sim.Building(seed=3, rooms=1, plainness=0.7)
    pipeline = Pipeline(build_map(sim.survey(plain, CAMERA), tmp_path / "map", load_config()))
    drive = sim.drive(plain.rearranged(0.7, seed=1), CAMERA, light="dim", rate=3)
    pipeline.localize.set_pose(drive.map_from_cameras[0], 1e-4 * np.eye(6))
    metres = run(pipeline, list(drive))[1]
    assert np.nanmax(metres) < 0.25 and np.mean(metres < 0.1) > 0.9


def test_after_a_lift_it_is_never_on_the_old_floor_once_the_view_differs(tmp_path):
    building = sim.Building(seed=2, rooms=1, floors=2)
    lap = sim.survey(building, CAMERA, step=0.35).map_from_bases
    survey = sim.Recording(building, np.concatenate([lap, sim.upstairs(lap, 1)]), CAMERA, rate=2)
    pipeline = Pipeline(build_map(survey, tmp_path / "map", load_config()))
    way = sim.drive(building, rate=3, frames=45).map_from_bases
    drive = sim.Recording(building, [*way[:15], *sim.upstairs(way[[14] * 5 + list(range(14, 45))], 1)], CAMERA, rate=3)
    pipeline.localize.set_pose(drive.map_from_cameras[0], 1e-4 * np.eye(6))
    metres = run(pipeline, sim.faults.cover(drive, 15, 20, level=170))[1]
    assert metres[:15].max() < 0.1 and np.nanmax(metres[20:]) < 0.1 and metres[-5:].max() < 0.1


@pytest.mark.parametrize(("odometry", "frames"), [(True, 100), (False, 26)])
def test_a_room_that_was_never_surveyed_is_crossed_by_sight(twins, odometry, frames):
    building, map_ = twins
    drive = sim.drive(building, CAMERA, light="dim", rate=5 if odometry else 8)
    enters = int(np.argmax(np.abs(drive.map_from_bases[:, 1, 3]) > 3.2))
    pipeline, samples = Pipeline(map_), [drive[number] for number in range(enters - 18, enters - 18 + frames)]
    pipeline.localize.set_pose(samples[0].map_from_camera, 1e-4 * np.eye(6))
    estimates, metres = run(pipeline, samples, odometry)
    assert sum(estimate.state is State.OFF_MAP for estimate in estimates) > frames / 5 and metres.max() < 0.25
    for estimate, sample in zip(estimates, samples, strict=True):
        error = difference(estimate.map_from_camera, sample.map_from_camera)[:3]
        assert error @ np.linalg.solve(estimate.covariance[:3, :3], error) < 40


def test_a_slow_camera_bridges_a_jump_of_the_odometry_off_the_map(twins):
    building, map_ = twins
    drive = sim.drive(building, CAMERA, light="dim", rate=2.5)
    enters = int(np.argmax(np.abs(drive.map_from_bases[:, 1, 3]) > 3.2))
    pipeline, samples = Pipeline(map_), [drive[number] for number in range(enters - 10, enters + 12)]
    pipeline.localize.set_pose(samples[0].map_from_camera, 1e-4 * np.eye(6))
    estimates, metres = run(pipeline, sim.faults.jump_odometry(samples, 17, planar_pose(1.5, 0, 0.5)))
    assert states(estimates[16:]) == {State.OFF_MAP} and metres.max() < 0.2


def test_a_front_and_a_rear_camera_surveyed_one_way_localize_the_other_way_and_one_may_die(building, tmp_path):
    mountings = {"front": sim.MOUNTING, "rear": planar_pose(0, 0, np.pi) @ sim.MOUNTING}

    def record(poses, **options):
        """The cameras take turns."""
        each = [sim.Recording(building, poses, CAMERA, base_from_camera=m, **options) for m in mountings.values()]
        samples = [(each[number % 2][number], list(mountings)[number % 2]) for number in range(len(poses))]
        return [replace(sample, frame=replace(sample.frame, camera_name=name)) for sample, name in samples]

    survey = record(sim.survey(building, step=0.17).map_from_bases, rate=4, start=10**18)
    pipeline = Pipeline(build_map(survey, tmp_path / "map", load_config()))
    back = sim.drive(building, rate=6, frames=40).map_from_bases[::-1] @ planar_pose(0, 0, np.pi)
    drive = [s for number, s in enumerate(record(back, light="dim", rate=6)) if number < 20 or number % 2]
    drive[6], drive[7] = drive[7], drive[6]  # one is slower on its way
    stranger = sim.drive(sim.Building(seed=5), CAMERA, light="dim", frames=1)[0].frame.image
    drive[12] = blocked = replace(drive[12], frame=replace(drive[12].frame, image=stranger))
    for sample in drive:
        estimate = pipeline(sample.frame, sample.odom_from_camera, sample.base_from_camera)
        assert estimate.state is (State.COASTING if sample is blocked else State.TRACKING)
        assert separation(estimate.map_from_camera, sample.map_from_camera)[0] < 0.06
