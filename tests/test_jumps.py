"""Steps of the given poses, when only the images can speak against them."""

import numpy as np

from duskloc.geometry import planar_pose
from duskloc.mapping.solve.jumps import find_jumps

SMOOTH = np.array([planar_pose(0.7 * number, 0, 0) for number in range(20)])
LEAPING = np.concatenate([SMOOTH[:10], planar_pose(0, 1.4, 0) @ SMOOTH[10:]])
DEVIATIONS, NO_ODOMETRY = np.full((19, 2), 0.01), np.full((20, 4, 4), np.nan)


def test_a_leap_in_the_given_poses_is_a_jump():
    (jump,) = find_jumps(LEAPING, SMOOTH, DEVIATIONS, NO_ODOMETRY)
    assert jump.after == 10 and np.allclose(jump.step[:3], [0, 1.4, 0])


def test_images_that_slip_by_a_flight_of_stairs_do_not_move_smooth_poses():
    assert find_jumps(SMOOTH, LEAPING, DEVIATIONS, NO_ODOMETRY) == []
