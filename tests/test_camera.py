import cv2
import numpy as np
import pytest

from duskloc.camera import Camera
from duskloc.errors import DusklocError

LENSES = [
    ("plumb_bob", ()),
    ("plumb_bob", (-0.28, 0.074, 0.002, -0.004)),
    ("plumb_bob", (0.26, -0.95, -0.0054, 0.0026, 1.16)),
    ("rational_polynomial", (0.5, 0.1, 0.001, -0.002, 0.02, 0.7, 0.05, 0.03)),
    ("rational_polynomial", (0.5, 0.1, 0.001, -0.002, 0.02, 0.7, 0.05, 0.03, 0.004, -0.001, 0.002, 0.003)),
    ("rational_polynomial", (0.5, 0.1, 0.001, -0.002, 0.02, 0.7, 0.05, 0.03, 0, 0, 0, 0, 0.02, -0.03)),
    ("equidistant", ()),
    ("equidistant", (0.016, -0.015, 0.0095, -0.0067)),
]


def opencv_projection(camera, points):
    still, distortion = np.zeros(3), np.array(camera.distortion or [0.0] * 4)
    project = cv2.fisheye.projectPoints if camera.model == "equidistant" else cv2.projectPoints
    return project(points[:, None], still, still, camera.matrix, distortion)[0].reshape(-1, 2)


@pytest.mark.parametrize(("model", "distortion"), LENSES)
def test_every_pixel_has_the_ray_that_opencv_projects_onto_it(model, distortion):
    camera = Camera(640, 480, 430, 440, 322.5, 236, model, distortion)
    pixels = np.vstack([np.random.default_rng(0).uniform(0, (639, 479), (500, 2)), [(0, 0), (639, 479), (322.5, 236)]])
    points = 2.5 * np.column_stack([camera.unproject(np.asfortranarray(pixels)), np.ones(len(pixels))])
    np.testing.assert_allclose(opencv_projection(camera, points), pixels, atol=2e-3)
    np.testing.assert_allclose(camera.project(points), opencv_projection(camera, points), atol=1e-6)
    assert camera.unproject(np.zeros((0, 2))).shape == camera.project(np.zeros((0, 3))).shape == (0, 2)


def test_skew_shears_the_image_as_the_camera_matrix_says():
    camera, point = Camera(640, 480, 430, 440, 322.5, 236, skew=0.01), np.array([[0.3, -0.4, 1.0]])
    np.testing.assert_allclose(pixels := camera.project(point), (point @ camera.matrix.T)[:, :2])
    np.testing.assert_allclose(camera.unproject(pixels), point[:, :2], atol=1e-6)


def test_where_the_model_folds_back_there_is_no_ray_and_no_pixel():
    camera = Camera(640, 480, 400, 400, 320, 240, distortion=(-0.3, 0, 0, 0, 0))
    assert np.isnan(camera.unproject(np.array([[0, 0], [320, 30], [639, 240]]))[:, 0]).tolist() == [True, False, True]
    far_aside = np.array([[1.8, 0, 1.0]])
    assert abs(opencv_projection(camera, far_aside)[0, 0] - 320) < 30  # mid-image, though 61° off the axis
    assert np.isnan(camera.project(far_aside)).all()


def test_a_fisheye_has_no_rays_behind_it():
    camera = Camera(848, 800, 280, 280, 424, 400, "equidistant")
    rays = camera.unproject(np.array([[424 + 280 * np.radians(80), 400], [0, 0]]))
    assert rays[0] == pytest.approx([np.tan(np.radians(80)), 0], abs=1e-4) and np.isnan(rays[1]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "double_sphere"}, "unknown distortion model 'double_sphere'"),
        ({"model": "equidistant", "distortion": (0.1,) * 5}, "takes 4 distortion coefficients, not 5"),
        ({"fx": float("nan")}, "finite"),
        ({"fy": -1}, "above zero"),
        ({"width": 0}, "above zero"),
    ],
)
def test_an_impossible_camera_is_refused(change, message):
    with pytest.raises(DusklocError, match=message):
        Camera(**{"width": 64, "height": 48, "fx": 50, "fy": 50, "cx": 32, "cy": 24, **change})
