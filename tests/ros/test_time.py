"""Slow inference, odd stamps, and the clock of a bag."""

from dataclasses import replace
from itertools import count

from rosgraph_msgs.msg import Clock

from checks import (
    assert_localized,
    assert_near,
    assert_stopped,
    dark,
    listen_to_corrections,
    next_of,
    reports_pass,
    said,
    slowed,
)
from duskloc.sequences import write_bag
from duskloc.transforms import SECOND
from duskloc_ros.convert import pose_from, stamp_of, time_message
from duskloc_ros.harness import wait_for


def test_odometry_is_taken_at_the_capture_stamp_after_the_offset(robot, start, drive):
    """The camera's clock is 3 s behind, and the robot drives on during 400 ms of processing."""
    corrections = listen_to_corrections(robot)
    start({"time_offset": 3.0}, slowed(0.4))
    shift = robot.now() - SECOND - drive[0].stamp
    live = [replace(sample, stamp=sample.stamp + shift) for sample in drive[:10]]
    for sample in live:
        robot.transforms.publish(sample)
    robot.camera.publish(replace(live[0].frame, stamp=live[0].stamp - 3 * SECOND), "camera_optical")

    [status] = wait_for(lambda: robot.statuses)
    assert stamp_of(status.header) == live[0].stamp and status.image_age > 1.4
    assert_near(pose_from(next_of(corrections).transform) @ live[0].odom_from_camera, live[0].map_from_camera)
    assert float(said(robot, "1", key="processed")["image_age_s"]) >= 1


def test_zero_and_repeated_stamps_give_way_to_arrival_times_and_a_repeated_image_is_no_evidence(robot, start, drive):
    start()

    def show(sample, stamp):
        known, before = len(robot.statuses), robot.now()
        robot.camera.publish(replace(sample.frame, stamp=stamp), "camera_optical")
        [status] = wait_for(lambda: robot.statuses[known:])
        return before <= stamp_of(status.header) <= robot.now()

    assert show(drive[0], 0) and said(robot, "stamps are zero")
    assert not show(drive[1], drive[1].stamp) and said(robot, "far from this clock")
    assert show(drive[2], drive[1].stamp) and said(robot, "stamps are repeated")
    robot.camera.publish(replace(drive[2].frame, stamp=drive[1].stamp), "camera_optical")
    assert said(robot, "arrived twice")["processed"] == "3"


def test_tf_and_diagnostics_keep_their_rate_through_long_inference(robot, start, drive):
    corrections = listen_to_corrections(robot)
    start({"tf_rate": 100}, slowed(2))
    robot.ask(drive[0])
    next_of(corrections)
    edges, reports = len(corrections), len(robot.reports["duskloc"])
    robot.send(drive[1])
    odometry = (replace(drive[1], stamp=drive[1].stamp + tick * SECOND // 50) for tick in count(1))
    wait_for(lambda: len(robot.statuses) == 2 or robot.transforms.publish(next(odometry)))
    # Blocked, both would be zero. Unhindered, they are 200 and 2.
    assert len(corrections) - edges > 50 and len(robot.reports["duskloc"]) - reports >= 1


def test_a_start_before_the_clock_a_pause_and_a_seek(robot, start, drive):
    corrections, clock = listen_to_corrections(robot), robot.publisher(Clock, "clock", 1)
    start({"use_sim_time": True})
    robot.camera.publish(replace(drive[0].frame, stamp=0), "camera_optical")
    said(robot, "no clock yet")
    assert_localized(robot.ask(drive[0]), drive[0])
    reports_pass(robot, 1)
    assert not corrections and all(stamp_of(report.header) for report in robot.reports["duskloc"])

    def play(sample):
        clock.publish(Clock(clock=time_message(sample.stamp)))
        wait_for(lambda: stamp_of(robot.reports["duskloc"][-1].header) == sample.stamp)
        return robot.ask(sample)

    assert play(dark(drive[1])).state == "coasting"
    assert_stopped(robot, corrections)  # paused
    assert [stamp_of(edge.header) for edge in corrections] == [drive[1].stamp + SECOND]

    assert play(replace(dark(drive[2]), stamp=drive[2].stamp + 60 * SECOND)).state == "initializing"
    assert_localized(play(replace(drive[3], stamp=drive[3].stamp + 60 * SECOND)), drive[3])
    assert play(dark(drive[4])).state == "initializing"
    assert_localized(play(drive[5]), drive[5])
    clock.publish(Clock(clock=time_message(drive[6].stamp)))
    edge = wait_for(lambda: stamp_of(corrections[-1].header) == drive[6].stamp + SECOND and corrections[-1])
    assert_near(pose_from(edge.transform) @ drive[5].odom_from_camera, drive[5].map_from_camera)


def test_a_looping_bag_is_localized_afresh_on_each_lap(make_robot, map_folder, lap, tmp_path):
    samples = [dark(lap[0]), *(lap[number] for number in range(1, 12))]
    write_bag(tmp_path / "bag", samples)
    robot = make_robot(camera=False)
    corrections = listen_to_corrections(robot)
    robot.start_stages("single", {"map": map_folder, "use_sim_time": True, "reliable_images": True})
    robot.await_localizer()
    robot.start("camera_node", {"recording": tmp_path / "bag", "rate": 0, "clock": True, "loop": True})
    wait_for(lambda: len(robot.statuses) >= 3 * len(samples))

    for status, sample in zip(robot.statuses, 3 * samples, strict=False):
        assert stamp_of(status.header) == sample.stamp
        if sample is samples[0]:
            assert status.state == "initializing"
        else:
            assert_localized(status, sample)
    assert corrections and all(stamp_of(edge.header) > samples[0].stamp for edge in corrections)
