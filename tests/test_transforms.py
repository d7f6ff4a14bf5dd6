import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from duskloc.errors import DusklocError
from duskloc.geometry import invert, make_pose, planar_pose
from duskloc.transforms import SECOND, RobotTree, TransformTree


def turning_robot(**options):
    tree = TransformTree(**options)
    tree.add("base_link", "camera", 0, planar_pose(0.3, 0, 0), static=True)
    for second in (3, 1, 2):
        tree.add("/odom", "/base_link", second * SECOND, planar_pose(0, 0, second))
    return tree


def test_each_edge_is_interpolated_before_they_are_composed():
    pose = turning_robot().lookup("odom", "camera", 2 * SECOND + SECOND // 4)
    np.testing.assert_allclose(pose, planar_pose(0, 0, 2.25) @ planar_pose(0.3, 0, 0), atol=1e-12)


def test_any_two_frames_of_a_random_tree_are_connected():
    random, tree, root_from = np.random.default_rng(0), TransformTree(), [np.eye(4)]
    for child in range(1, 12):
        parent = random.integers(child)
        pose = make_pose(Rotation.from_rotvec(random.normal(size=3)).as_matrix(), random.normal(size=3))
        tree.add(str(parent), str(child), SECOND, pose, static=child % 2 == 0)
        root_from.append(root_from[parent] @ pose)
    for a, b in random.integers(12, size=(40, 2)):
        np.testing.assert_allclose(tree.lookup(str(a), str(b), SECOND), invert(root_from[a]) @ root_from[b], atol=1e-9)


def test_a_missing_edge_is_named_and_never_assumed():
    with pytest.raises(DusklocError, match="base_link → camera_optical is missing"):
        turning_robot().lookup("base_link", "camera_optical", SECOND)
    with pytest.raises(DusklocError, match="map → odom is missing"):
        turning_robot().lookup("map", "camera", SECOND)


@pytest.mark.parametrize(("seconds", "max_gap"), [(0.9, 9), (3.1, 9), (1.5, 0.5)])
def test_nothing_is_made_up_outside_the_history_or_across_a_gap(seconds, max_gap):
    with pytest.raises(DusklocError, match="odom → base_link has no transform near"):
        turning_robot().lookup("odom", "camera", int(seconds * SECOND), max_gap)


def test_history_is_bounded_and_clearing_keeps_static_edges():
    tree = turning_robot(history=2)
    with pytest.raises(DusklocError, match=r"from 2\.000 to 3\.000"):
        tree.lookup("odom", "camera", SECOND)
    tree.clear()
    assert tree.ancestors("camera") == ["camera", "base_link"]


def test_a_loop_of_frames_does_not_hang():
    tree = turning_robot()
    tree.add("camera", "odom", 0, np.eye(4), static=True)
    with pytest.raises(DusklocError):
        tree.lookup("map", "camera", SECOND)


def test_a_robots_tree_takes_no_correction_and_holds_only_what_is_bolted_on():
    tree = RobotTree("map", "odom")
    for parent, child in ("map", "odom"), ("map", "base_link"), ("odom", "base_link"), ("base_link", "camera"):
        tree.add(parent, child, SECOND, planar_pose(1, 0, 0))
    assert tree.ancestors("camera") == ["camera", "base_link", "odom"]
    assert tree.lookup("base_link", "camera", 9 * SECOND)[0, 3] == 1
    with pytest.raises(DusklocError, match="odom → base_link has no transform near"):
        tree.lookup("odom", "camera", 9 * SECOND)


def test_of_two_parents_the_busier_is_used_until_it_falls_silent():
    tree = turning_robot()
    tree.add("wheels", "base_link", 3 * SECOND, np.eye(4))
    assert tree.parents("base_link") == ["odom", "wheels"]
    tree.add("wheels", "base_link", 5 * SECOND, np.eye(4))
    assert tree.ancestors("base_link") == ["base_link", "wheels"]
