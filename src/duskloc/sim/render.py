"""Images of a building through any lens, blurred by motion and spoilt by the sensor."""

from collections.abc import Sequence

import cv2
import numpy as np

from duskloc.camera import Camera
from duskloc.geometry import Pose
from duskloc.sim.blur import smear
from duskloc.sim.building import Building
from duskloc.sim.people import Person
from duskloc.sim.raster import Raster
from duskloc.sim.sensor import Light, expose

WIDEST_RAY = 3.0  # tangent of the angle off the axis beyond which a fisheye's image is black


class Renderer:
    def __init__(self, building: Building, camera: Camera) -> None:
        self.building, self.camera = building, camera
        self._pinhole, self._lens = _pinhole_behind(camera)

    def __call__(self, map_from_camera: Pose, light: Light = "lit", noise_seed: int = 0) -> np.ndarray:
        """The uint8 BGR image. From inside a wall or from outside the building, only noise is seen."""
        return self.with_depth(map_from_camera, light, noise_seed)[0]

    def with_depth(
        self,
        map_from_camera: Pose,
        light: Light = "lit",
        noise_seed: int = 0,
        people: Sequence[Person] = (),
        motion: Pose | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The image, and its float32 depth in metres along z, which is 0 where nothing is seen.

        `motion` is the camera's own while its shutter is open.
        """
        view = Raster(self.building, self._pinhole, map_from_camera, night=light == "lamps")
        for person in people:
            view.draw_person(person)
        image, nearness = view.image, view.nearness
        if motion is not None:
            image = smear(image, nearness, self._pinhole, motion)
        if self._lens is not None:
            image = cv2.remap(image, self._lens, None, cv2.INTER_LINEAR)
            nearness = cv2.remap(nearness, self._lens, None, cv2.INTER_NEAREST)
        depth = np.divide(1, nearness, out=nearness, where=nearness > 0)
        return expose(image, light, np.random.default_rng(noise_seed)), depth


def _pinhole_behind(camera: Camera) -> tuple[Camera, np.ndarray | None]:
    """A pinhole camera that sees all that `camera` sees, and where in its image each of `camera`'s pixels lies."""
    if camera.is_pinhole:
        return camera, None
    pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), -1).reshape(-1, 2)
    rays = camera.unproject(pixels.astype(float))
    seen = (np.abs(rays) < WIDEST_RAY).all(1)
    positions = rays * (camera.fx, camera.fy)
    low, high = np.floor(positions[seen].min(0)) - 1, np.ceil(positions[seen].max(0)) + 1
    width, height = (int(side) + 1 for side in high - low)
    pinhole = Camera(width, height, camera.fx, camera.fy, -low[0], -low[1])
    lens = np.where(seen[:, None], positions - low, -9).astype(np.float32)
    return pinhole, lens.reshape(camera.height, camera.width, 2)
