"""Bags with more than one camera: a robot's front and rear, a stereo pair, and two robots."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from duskloc import sim
from duskloc.calibration import camera_info_fields, write_calibration
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import invert, make_pose, planar_pose
from duskloc.score import score
from duskloc.sequences import open_sequence
from duskloc.sequences.bag_file import CAMERA_INFO, IMAGE, ODOMETRY
from duskloc.sequences.bag_writer import BagWriter, pose_fields
from duskloc.sequences.poses import mounting_pose, read_trajectory, tum_line
from recorded import CAMERA, MOUNTING, START, STEP

PICTURE = np.zeros((24, 32), np.uint8)
CAMERAS = {"/front/image": CAMERA, "/rear/image": replace(CAMERA, fx=50.0)}
MOUNTINGS = {"/front/image": mounting_pose(MOUNTING), "/rear/image": mounting_pose((-0.2, 0, 0.5, 0, 0, np.pi))}
FRONT, REAR = CAMERAS
MAP_FROM_ODOM = planar_pose(5, 1, 0.3)


def odom_from_base(stamp):
    return planar_pose((stamp - START) / STEP, 0, (stamp - START) / STEP / 10)


def record_robot(bag, namespace="", elsewhere=0):
    bag.write_transform(f"{namespace}/tf", START, "map", "odom", MAP_FROM_ODOM)
    for stamp in range(START + elsewhere, START + 6 * STEP, STEP):
        pose = odom_from_base(stamp) @ planar_pose(elsewhere, 0, 0)
        bag.write_transform(f"{namespace}/tf", stamp, "odom", "base_link", pose)


def record_camera(bag, topic, steps, mounting, info, frame=None, tf="/tf_static"):
    frame = frame or f"{topic.split('/')[-2]}_optical"
    bag.write_transform(tf, START, "base_link", frame, mounting)
    bag.write(f"{topic.rpartition('/')[0]}/camera_info", CAMERA_INFO, START, info, frame)
    for step in steps:
        bag.write_image(topic, START + round(step * STEP), PICTURE, "mono8", frame)


def read(path, **settings):
    return list(open_sequence(path, SourceConfig(**settings), truth=True))


def assert_placed(sample, mounting):
    np.testing.assert_allclose(sample.base_from_camera, mounting, atol=1e-7)
    np.testing.assert_allclose(sample.odom_from_camera, odom_from_base(sample.stamp) @ mounting, atol=1e-7)
    np.testing.assert_allclose(sample.map_from_camera, MAP_FROM_ODOM @ sample.odom_from_camera, atol=1e-7)


@pytest.fixture(params=["mcap", "sqlite3"])
def pair(tmp_path, request):
    """The rear camera is out of step with the front one, and dies."""
    with BagWriter(tmp_path / "run", request.param) as bag:
        record_robot(bag)
        for topic, steps in (FRONT, range(5)), (REAR, (0.4, 1, 1.6)):
            record_camera(bag, topic, steps, MOUNTINGS[topic], camera_info_fields(CAMERAS[topic]))
        bag.writer.add_connection("/side/image", IMAGE, typestore=bag._types)
    return tmp_path / "run"


@pytest.mark.parametrize("topics", ["/front/image,/rear/image", "front/image, rear/image", [FRONT, REAR]])
def test_cameras_are_interleaved_each_with_its_own_calibration_and_poses(pair, topics):
    samples = read(pair, image_topic=topics)
    assert [sample.frame.camera_name for sample in samples] == [FRONT, REAR, FRONT, REAR, REAR, FRONT, FRONT, FRONT]
    assert [sample.stamp for sample in samples] == sorted(sample.stamp for sample in samples)
    for sample in samples:
        assert sample.frame.camera == CAMERAS[sample.frame.camera_name]
        assert_placed(sample, MOUNTINGS[sample.frame.camera_name])


def test_a_lone_camera_has_no_name_and_a_silent_one_is_passed_over(pair, caplog):
    assert [sample.frame.camera_name for sample in read(pair, image_topic=REAR)] == [""] * 3
    assert len(read(pair, image_topic=f"/side/image,{REAR}")) == 3 and "no images on /side/image" in caplog.text


def test_a_trajectory_is_the_first_cameras_and_each_has_its_own_file(pair, tmp_path):
    stamps = [START + n * STEP // 5 for n in range(25)]
    poses = (tum_line(stamp, MAP_FROM_ODOM @ odom_from_base(stamp) @ MOUNTINGS[FRONT]) for stamp in stamps)
    (tmp_path / "front.tum").write_text("".join(poses))
    write_calibration(tmp_path / "rear.yaml", other := replace(CAMERA, fx=70.0))
    settings = {"trajectory": tmp_path / "front.tum", "calibration": f",{tmp_path / 'rear.yaml'}"}
    for sample in read(pair, image_topic=[FRONT, REAR], **settings):
        assert sample.frame.camera == (CAMERA if sample.frame.camera_name == FRONT else other)
        assert_placed(sample, MOUNTINGS[sample.frame.camera_name])


def test_one_cameras_settings_are_not_given_to_all(pair, tmp_path):
    write_calibration(tmp_path / "camera.yaml", CAMERA)
    for settings, message in [
        ({"calibration": tmp_path / "camera.yaml"}, "does not hold 2 cameras"),
        ({"mounting": MOUNTING}, "places one camera"),
        ({"camera_frame_id": "front_optical"}, "a value for each"),
    ]:
        with pytest.raises(DusklocError, match=message):
            read(pair, image_topic=[FRONT, REAR], **settings)


@pytest.mark.parametrize("shares_frame", [True, False])
def test_a_stereo_pairs_frames_tell_whether_the_baseline_is_in_tf(tmp_path, shares_frame):
    turns = Rotation.from_rotvec([[0.01, 0.03, 0], [0, -0.02, 0.01]]).as_matrix()
    left_view = MOUNTINGS[FRONT] @ make_pose(turns[0].T, (0, 0, 0))
    right_view = left_view @ make_pose(np.eye(3), (0.1, 0, 0))
    right = (MOUNTINGS[FRONT], "left_optical") if shares_frame else (right_view @ make_pose(turns[1], (0, 0, 0)), None)
    left_info, right_info = (camera_info_fields(CAMERA) | {"r": turn.ravel()} for turn in turns)
    right_info["p"][3] = -0.1 * CAMERA.fx
    for name in ("both", "alone"):
        with BagWriter(tmp_path / name) as bag:
            record_robot(bag)
            record_camera(bag, "/right/image_rect", [1], right[0], right_info, right[1])
            if name == "both":
                record_camera(bag, "/left/image_rect", [0], MOUNTINGS[FRONT], left_info)
    samples = read(tmp_path / "both", image_topic="/left/image_rect,/right/image_rect")
    for sample, view, named in zip(samples, (left_view, right_view), (MOUNTINGS[FRONT], right[0]), strict=True):
        assert_placed(sample, view)
        np.testing.assert_allclose(named @ sample.optical_from_camera, view, atol=1e-7)
    with pytest.raises(DusklocError, match=r"/right/image_rect: .*source\.stereo_frame"):
        read(tmp_path / "alone")


@pytest.mark.parametrize(("ours", "theirs"), [("/robot1", "/robot2"), ("/robot1", ""), ("", "/robot2")])
def test_only_the_tf_of_the_cameras_robot_is_used(tmp_path, ours, theirs):
    with BagWriter(tmp_path / "run") as bag:
        record_robot(bag, ours)
        record_robot(bag, theirs, elsewhere=7)
        bag.write_transform(f"{theirs}/tf_static", START + 1, "base_link", "front_optical", MOUNTINGS[REAR])
        bag.write_image(f"{theirs}/depth/image", START, np.ones((4, 4), np.uint16), "16UC1", "front_optical")
        info = camera_info_fields(CAMERA)
        record_camera(bag, ours + FRONT, [0, 0.5, 2], MOUNTINGS[FRONT], info, tf=f"{ours}/tf_static")
    for sample in read(tmp_path / "run"):
        assert_placed(sample, MOUNTINGS[FRONT])
        assert sample.depth is None


def test_a_camera_that_may_be_either_robots_is_refused_until_its_tf_is_named(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        record_robot(bag, "/robot1")
        record_robot(bag, "/robot2", elsewhere=7)
        record_camera(bag, FRONT, [1], MOUNTINGS[FRONT], camera_info_fields(CAMERA))
    with pytest.raises(DusklocError, match=r"tf-topic: /robot1/tf, /robot2/tf"):
        read(tmp_path / "run")
    assert_placed(*read(tmp_path / "run", tf_topic="/robot1/tf,/tf_static"), MOUNTINGS[FRONT])


def test_another_robots_base_on_the_same_tf_is_not_the_cameras(tmp_path, caplog):
    with BagWriter(tmp_path / "run") as bag:
        record_robot(bag)
        bag.write("/odom", ODOMETRY, START, {"pose": {"pose": pose_fields(np.eye(4))}}, "odom")
        bag.write_transform("/tf", START, "map", "robot2/odom", np.eye(4))
        bag.write_transform("/tf", START, "robot2/odom", "robot2/optical", MOUNTINGS[FRONT])
        bag.write_image("/robot2/image", START, PICTURE, "mono8", "robot2/optical")
    (sample,) = read(tmp_path / "run")
    assert sample.base_from_camera is sample.odom_from_camera is None and "hangs from robot2/odom" in caplog.text
    np.testing.assert_allclose(sample.map_from_camera, MOUNTINGS[FRONT], atol=1e-7)


def test_localize_writes_each_frames_camera_in_the_frame_that_the_bag_names(cli, building, map_folder, tmp_path):
    """The second camera is rectified, by far more than a real one, so that the turn shows."""
    camera, turn = sim.pinhole(320, 240), make_pose(Rotation.from_rotvec([0, 0.2, 0]).as_matrix(), (0, 0, 0))
    named = {"/left/image": sim.MOUNTING, "/right/image_rect": sim.MOUNTING @ make_pose(np.eye(3), (0.2, 0, 0))}
    truth = {}
    with BagWriter(tmp_path / "run") as bag:
        for first, (topic, mounting) in enumerate(named.items()):
            view, frame = mounting @ invert(turn) if first else mounting, f"optical{first}"
            info = camera_info_fields(camera) | {"r": turn[:3, :3].ravel()}
            record_camera(bag, topic, [], mounting, info, frame)
            drive = sim.drive(building, camera, light="lit", frames=12, rate=10, base_from_camera=view)
            for number in range(first, len(drive), 2):
                sample = drive[number]
                bag.write_image(topic, sample.stamp, sample.frame.image, "bgr8", frame)
                bag.write_transform("/tf", sample.stamp, "odom", "base_link", drive.odom_from_bases[number])
                truth[sample.stamp] = drive.map_from_bases[number] @ mounting
    cli(
        "localize", map_folder, tmp_path / "run", "--source.image-topic", ",".join(named), "--out", tmp_path / "out.tum"
    )
    written, _ = read_trajectory(tmp_path / "out.tum")
    result = score(list(written.poses), [truth[stamp] for stamp in written.stamps])
    assert result.published >= 8 and result.fine == 100
