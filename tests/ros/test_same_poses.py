import subprocess

import numpy as np
import pytest
from ament_index_python.packages import get_package_prefix
from duskloc_msgs.msg import Features

from checks import assert_localized
from duskloc import sim
from duskloc.geometry import tum_from_pose
from duskloc.sequences import write_bag
from duskloc_ros.convert import pose_from, stamp_of
from duskloc_ros.harness import wait_for


@pytest.fixture(scope="module")
def night(building):
    """So dark that frames are stacked."""
    return list(sim.drive(building, sim.pinhole(320, 240), light="night", frames=25, rate=15))


@pytest.mark.parametrize(("layout", "enhancer"), [("single", "none"), ("separate", "none"), ("separate", "gain")])
def test_nodes_give_the_poses_of_the_command_line(make_robot, cli, map_folder, night, tmp_path, layout, enhancer):
    bag, drive = tmp_path / "drive", night
    write_bag(bag, drive)  # with the true map → odom too, as another localizer would have published it
    cli("localize", map_folder, bag, "--out", tmp_path / "poses.tum", "--enhance.method", enhancer)
    expected = np.loadtxt(tmp_path / "poses.tum")

    robot = make_robot(camera=False)
    features = robot.listen(Features, "duskloc/features")
    parameters = {"map": map_folder, "use_sim_time": True, "reliable_images": True, "enhance.method": enhancer}
    stages = robot.start_stages(layout, parameters | {"odom_timeout": 5})
    robot.await_localizer()
    camera = robot.start("camera_node", {"recording": bag, "rate": 0, "clock": True})
    assert camera.process.wait(180) == 0
    wait_for(lambda: len(robot.statuses) == len(drive))

    posed = [status for status in robot.statuses if status.has_pose]
    assert len(posed) == len(expected) >= 0.6 * len(drive)
    np.testing.assert_allclose([stamp_of(status.header) / 1e9 for status in posed], expected[:, 0], rtol=0, atol=1e-5)
    poses = np.array([tum_from_pose(pose_from(status.camera.pose)) for status in posed])
    np.testing.assert_allclose(poses, expected[:, 1:], atol=1e-5)
    assert_localized(robot.statuses[-1], drive[-1])
    assert layout == "single" or features[-1].exposures > 2
    assert [stage.stop() for stage in stages] == [0] * len(stages)


def test_the_demo_runs_through_the_nodes(ros, tmp_path):
    demo = f"{get_package_prefix('duskloc_ros')}/lib/duskloc_ros/demo"
    result = subprocess.run([demo, "--out", tmp_path, "--rooms", "1", "--frames", "8"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "through the nodes    8 of 8 frames with a pose" in result.stdout and "0 wrong" in result.stdout
