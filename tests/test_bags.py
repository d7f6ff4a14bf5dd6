from dataclasses import replace

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2

from duskloc.calibration import camera_info_fields
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import invert, planar_pose
from duskloc.sequences import open_sequence
from duskloc.sequences.bag_file import CAMERA_INFO, IMAGE, ODOMETRY, POSE_TYPES
from duskloc.sequences.bag_writer import CAMERA_FRAME, BagWriter, pose_fields
from recorded import CAMERA, MOUNTING, START, STEP, assert_same_views, tiny_survey

SURVEY = tiny_survey()
BASE_FROM_CAMERA = SURVEY[0].base_from_camera


def opened(path, **settings):
    return open_sequence(path, SourceConfig(**settings), truth=True)


def record_camera(bag, topic="/camera/image_raw", info=True, mounted=True):
    for sample in SURVEY:
        bag.write_image(topic, sample.stamp, sample.frame.image, "bgr8")
    if info:
        bag.write(f"{topic.rpartition('/')[0]}/camera_info", CAMERA_INFO, START + STEP, camera_info_fields(CAMERA))
    if mounted:
        bag.write_transform("/tf_static", START, "base_link", CAMERA_FRAME, BASE_FROM_CAMERA)


def record_base(bag, parent, topic="/tf", kind=None):
    for sample in SURVEY:
        pose = sample.map_from_camera @ invert(BASE_FROM_CAMERA)
        if kind is None:
            bag.write_transform(topic, sample.stamp, parent, "base_link", pose)
        else:
            fields = pose_fields(pose) if kind.endswith("PoseStamped") else {"pose": pose_fields(pose)}
            bag.write(topic, kind, sample.stamp, {"pose": fields, "child_frame_id": "base_link"}, parent)


@pytest.mark.parametrize(
    ("storage", "mode"),
    [("mcap", "STORAGE"), ("mcap", "MESSAGE"), ("sqlite3", "FILE"), ("ros1", "LZ4"), ("ros1", "BZ2")],
)
def test_compressed_bags(tmp_path, storage, mode):
    path = tmp_path / ("run.bag" if storage == "ros1" else "run")
    bag = BagWriter(path, storage)
    if storage == "ros1":
        bag.writer.set_compression(rosbag1.Writer.CompressionFormat[mode])
    else:
        bag.writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with bag:
        record_camera(bag)
        record_base(bag, "map")
    assert_same_views(list(opened(path)), SURVEY)


@pytest.mark.parametrize("kind", POSE_TYPES)
def test_poses_come_from_the_one_topic_in_the_map_frame(tmp_path, kind):
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag)
        record_base(bag, "map", "/pose", kind)
        bag.write("/goal_pose", POSE_TYPES[1], START, {"pose": pose_fields(np.eye(4))}, "map")
    samples = list(opened(tmp_path / "run"))
    assert_same_views(samples, SURVEY)
    assert all(sample.odom_from_camera is None for sample in samples)


def test_an_odometry_topic_is_odometry_and_is_truth_only_when_named(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag)
        record_base(bag, "odom", "/odom", ODOMETRY)
    with pytest.raises(DusklocError, match=r"--source\.pose-topic: /odom \(in odom\)"):
        opened(tmp_path / "run").require_poses()
    odometry = [sample.odom_from_camera for sample in open_sequence(tmp_path / "run")]
    np.testing.assert_allclose(odometry, [sample.map_from_camera for sample in SURVEY], atol=1e-9)
    assert_same_views(list(opened(tmp_path / "run", pose_topic="odom")), SURVEY)


def test_tf_is_interpolated_to_the_stamp_of_capture(tmp_path):
    """SLAM corrects seldom, and a ROS 1 robot repeats its fixed transforms slowly on /tf."""
    with BagWriter(tmp_path / "run.bag") as bag:
        record_camera(bag, mounted=False)
        for n in (-10, 10):
            bag.write_transform("/tf", START + n * STEP, "/map", "/odom", planar_pose(0, n / 100, 0))
            bag.write_transform("/tf", START + n * STEP, "/base_link", CAMERA_FRAME, BASE_FROM_CAMERA)
        for n in np.arange(-0.25, 5):
            bag.write_transform("/tf", START + int(n * STEP), "/odom", "/base_link", planar_pose(n, 0, n / 2))
    for n, sample in enumerate(opened(tmp_path / "run.bag")):
        np.testing.assert_allclose(sample.map_from_camera, planar_pose(n, n / 100, n / 2) @ BASE_FROM_CAMERA, atol=1e-9)


def test_another_localizers_transform_never_becomes_odometry(tmp_path):
    """With `map → odom` and `map → base_link`, the only way from odom to the camera leads through the truth."""
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag)
        record_base(bag, "map")
        bag.write_transform("/tf", START, "map", "odom", np.eye(4))
    assert all(s.odom_from_camera is None and s.map_from_camera is not None for s in opened(tmp_path / "run"))


def test_a_missing_mounting_is_named_and_the_camera_alone_still_works(tmp_path, caplog):
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag, mounted=False)
        record_base(bag, "odom")
        bag.write_transform("/tf", START, "map", "odom", np.eye(4))
    sequence = opened(tmp_path / "run")
    with pytest.raises(DusklocError, match="base_link → camera_optical"):
        sequence.require_poses()
    assert "odometry is not used" in caplog.text and "base_link → camera_optical" in caplog.text
    assert all(s.frame and s.odom_from_camera is s.base_from_camera is s.map_from_camera is None for s in sequence)
    assert_same_views(list(opened(tmp_path / "run", mounting=MOUNTING)), SURVEY)


def test_images_stamped_with_a_body_frame_are_pointed_out(tmp_path, caplog):
    with BagWriter(tmp_path / "run") as bag:
        bag.write_image("/image", START, SURVEY[0].frame.image, "bgr8", frame="camera_link")
        bag.write_transform("/tf_static", START, "base_link", "camera_link", planar_pose(0.3, 0, 0))
    opened(tmp_path / "run", mounting=MOUNTING)
    assert not caplog.text
    opened(tmp_path / "run")
    assert "camera_link looks at the ceiling" in caplog.text


def test_poses_on_another_clock_are_explained(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag)
        for n in (1, 2):
            bag.write_transform("/tf", n * STEP, "map", "base_link", planar_pose(n, 0, 0))
    with pytest.raises(DusklocError, match="one clock"):
        opened(tmp_path / "run").require_poses()


def test_several_cameras_are_listed_and_each_has_its_own_calibration(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag, "/left/image_raw")
        record_camera(bag, "/right/image_rect")
    with pytest.raises(DusklocError, match=r"--source\.image-topic: /left/image_raw, /right/image_rect"):
        opened(tmp_path / "run")
    with pytest.raises(DusklocError, match="no Image messages on /rear; it has them on /left"):
        opened(tmp_path / "run", image_topic="/rear")
    assert next(iter(opened(tmp_path / "run", image_topic="/left/image_raw"))).frame.camera == CAMERA
    rectified = next(iter(opened(tmp_path / "run", image_topic="/right/image_rect"))).frame.camera
    assert rectified == replace(CAMERA, distortion=())


def test_the_last_valid_calibration_is_kept(tmp_path):
    zoomed = replace(CAMERA, fx=60.0)
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag)
        for n, fields in ((0, {}), (2, {}), (3, camera_info_fields(zoomed)), (4, {})):
            bag.write("/camera/camera_info", CAMERA_INFO, START + n * STEP, fields)
    assert [sample.frame.camera for sample in opened(tmp_path / "run")] == [CAMERA] * 3 + [zoomed] * 2


@pytest.mark.parametrize(("zero", "message"), [(False, "no CameraInfo for /camera/image_raw"), (True, "K is zero")])
def test_no_focal_length_is_guessed(tmp_path, zero, message):
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag, info=False)
        if zero:
            bag.write("/camera/camera_info", CAMERA_INFO, START, {})
    assert all(sample.frame.camera is None for sample in opened(tmp_path / "run"))
    with pytest.raises(DusklocError, match=message):
        opened(tmp_path / "run").require_calibration()


def test_only_registered_depth_near_the_stamp_is_used(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag)
        bag.write_image("/depth/image", START, np.ones((4, 4), np.uint16), "16UC1", frame="depth_optical")
        for n in (0.9, 1.05, 2.5, 2.85):
            bag.write_image("/aligned_depth/image", START + int(n * STEP), np.full((4, 4), 1000 * n, "u2"), "16UC1")
    depths = [None if s.depth is None else round(float(s.depth[0, 0]), 2) for s in opened(tmp_path / "run")]
    assert depths == [None, 1.05, None, 2.85, None]


def test_a_short_image_is_counted(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        record_camera(bag)
        bag.write("/camera/image_raw", IMAGE, START + 1, {"height": 24, "width": 32, "step": 96, "encoding": "rgb8"})
    sequence = opened(tmp_path / "run")
    assert len(sequence) == 6 and ["short" in sample.problem for sample in sequence] == [False, True, *[False] * 4]


def test_real_bag_with_format_jpg_and_camera_info_sent_later(data):
    (sample,) = open_sequence(data / "bags/aruco_images.bag")
    assert sample.frame.image.shape == (960, 1280, 3) and round(sample.frame.camera.fx) == 1014
    assert sample.stamp == 1491682360_314066469


@pytest.mark.parametrize("camera", ["frontleft", "hand_color", "hand_mono"])
def test_real_raw_and_compressed_bags_show_the_same_picture(data, camera):
    topic = f"/spot/camera/{camera}/image"
    (raw,), (compressed,) = (opened(data / f"bags/{name}.bag", image_topic=topic) for name in ("raw", "compressed"))
    difference = raw.frame.image.astype(int) - compressed.frame.image
    assert np.abs(difference).mean() < 6 and np.abs(difference.mean(axis=(0, 1))).max() < 1  # JPEG noise, no tint


def test_real_depth_from_another_moment_is_not_used(data):
    topics = {"image_topic": "/spot/camera/frontleft/image", "depth_topic": "/spot/depth/frontleft/image"}
    for name in ("raw", "compressed"):
        (sample,) = opened(data / f"bags/{name}.bag", **topics)
        assert sample.frame is not None and sample.depth is None  # captured more than a second apart


def test_real_fisheye_without_camera_info_takes_a_file_and_an_odometry_topic(data):
    path, topic = data / "bags/trimmed_locoffice.bag", "/camera/fisheye1/image_raw"
    with pytest.raises(DusklocError, match="no CameraInfo"):
        opened(path, image_topic=topic).require_calibration()
    with pytest.raises(DusklocError, match="camera_pose_frame → camera_fisheye1_optical_frame"):
        opened(path, image_topic=topic, pose_topic="/camera/odom/sample")
    settings = {"calibration": data / "calibration/equidistant.yaml", "pose_topic": "/camera/odom/sample"}
    *_, last = opened(path, image_topic=topic, base_frame_id="camera_pose_frame", mounting=(0,) * 6, **settings)
    assert last.frame.camera.model == "equidistant"
    np.testing.assert_allclose(last.map_from_camera[:2, 3], [3.9, 0.63], atol=0.1)
