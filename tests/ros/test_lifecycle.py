"""Starting, stopping, changing parameters, and coming back."""

import json
import signal

import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters, GetParameters

from checks import (
    assert_localized,
    assert_near,
    assert_stopped,
    base_of,
    keep_asking,
    listen_to_corrections,
    next_of,
    said,
    set_parameter,
)
from duskloc.geometry import pose_from_tum
from duskloc_ros.harness import wait_for


def test_a_lifecycle_manager_can_drive_it(robot, start, drive):
    corrections = listen_to_corrections(robot)
    node = start({"autostart": False}, wait=False)

    def change(transition):
        assert robot.call(ChangeState, "duskloc/change_state", transition=Transition(id=transition)).success
        return robot.call(GetState, "duskloc/get_state").current_state.label

    said(robot, "not active")
    impossible = robot.client(ChangeState, "duskloc/change_state")
    wait_for(impossible.service_is_ready)
    impossible.call_async(ChangeState.Request(transition=Transition(id=Transition.TRANSITION_ACTIVATE)))
    wait_for(lambda: "transition" in node.output)
    for sample in drive[:2]:
        assert change(Transition.TRANSITION_CONFIGURE) == "inactive" and not robot.camera.wanted
        assert change(Transition.TRANSITION_ACTIVATE) == "active"
        robot.await_localizer()
        assert_localized(robot.ask(sample), sample)
        next_of(corrections)
        assert change(Transition.TRANSITION_DEACTIVATE) == "inactive"
        assert_stopped(robot, corrections)
        assert change(Transition.TRANSITION_CLEANUP) == "unconfigured"


def test_a_change_that_does_not_load_is_refused_and_parameters_are_described(robot, start, drive, tmp_path):
    start()
    for name, value, reason in (("map", str(tmp_path), "map"), ("localize.candidates", 0, "localize.candidates")):
        result = set_parameter(robot, name, value)
        assert not result.successful and reason in result.reason
    assert_localized(robot.ask(drive[0]), drive[0])
    described = robot.call(DescribeParameters, "duskloc/describe_parameters", names=["features.keypoints"])
    assert "keypoints" in described.descriptors[0].description


@pytest.mark.parametrize(
    ("layout", "node", "name"), [("single", "duskloc", "odom_topic"), ("separate", "duskloc_enhance", "image_topic")]
)
def test_a_change_that_loads_but_cannot_be_connected_is_undone(robot, map_folder, drive, layout, node, name):
    robot.start_stages(layout, {"map": map_folder})
    robot.await_localizer()
    result = set_parameter(robot, name, "/diagnostics", node)  # a topic that the node has with another type
    assert not result.successful and "another type" in result.reason
    assert robot.call(GetParameters, f"{node}/get_parameters", names=[name]).values[0].string_value != "/diagnostics"
    assert_localized(keep_asking(robot, drive[0]), drive[0])


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"map": ""}, "the parameter `map` must name"),
        ({"transform_tolerence": 1.0}, "transform_tolerence"),
        ({"source.image_topic": "image"}, "source.image_topic"),
        ({"image_topic": "camera/left,camera/right"}, "two cameras share a topic"),
        ({"features.method": "orb"}, "duskloc map rebuild"),
    ],
)
def test_a_bad_start_is_one_line_and_a_failure(start, parameters, reason):
    node = start(parameters, wait=False)
    assert node.process.wait(90) == 1
    [error] = [line for line in node.output.splitlines() if "[ERROR]" in line]
    assert reason in error


def test_a_killed_node_resumes_from_its_saved_pose_but_not_on_another_map(robot, start, drive, tmp_path):
    file = tmp_path / "state" / "pose.json"
    saving = {"save_pose": True, "saved_pose_file": file}
    node = start(saving)
    robot.ask(drive[0])
    wait_for(file.exists)
    assert_near(pose_from_tum(json.loads(file.read_text())["pose"]), base_of(drive[0]))
    node.process.kill()

    robot.reports.clear()
    node = start(saving)
    said(robot, "restored", key="initial_pose")
    assert_localized(keep_asking(robot, drive[9]), drive[9])  # the killed node lingers in the graph
    assert node.stop() == 0
    assert_near(pose_from_tum(json.loads(file.read_text())["pose"]), base_of(drive[9]))

    robot.reports.clear()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"map": "another"}))
    start(saving, wait=False)
    assert "initial_pose" not in said(robot, "initializing", key="state")


def test_repeated_ctrl_c_in_the_middle_of_work_exits_cleanly(robot, start, drive):
    node = start()
    robot.send(drive[0])
    wait_for(lambda: node.process.poll() is not None or node.process.send_signal(signal.SIGINT))
    assert node.process.returncode == 0 and "ERROR" not in node.output
