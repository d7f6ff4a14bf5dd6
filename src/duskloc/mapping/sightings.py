"""All keypoints of a block of keyframes, as rays with or without a measured depth."""

from dataclasses import dataclass, fields

import cv2
import numpy as np

from duskloc.keypoints.view import View

_DEPTH_EDGE = 0.06  # relative change of depth within 3×3 pixels that marks an object's outline


@dataclass(frozen=True, eq=False)
class Sightings:
    keyframes: np.ndarray  # (O,) numbers within the block
    rays: np.ndarray  # (O, 3) in the optical frame, z = 1
    focals: np.ndarray  # (O,)
    depths: np.ndarray  # (O,) metres along z; 0 where unknown

    @classmethod
    def of(cls, views: list[View], depth_images: list[np.ndarray | None]) -> "Sightings":
        counts = [len(view) for view in views]
        return cls(
            np.repeat(np.arange(len(views)), counts),
            np.concatenate([view.rays for view in views]),
            np.repeat([view.focal for view in views], counts),
            np.concatenate([_depths(view, image) for view, image in zip(views, depth_images, strict=True)]),
        )

    def __getitem__(self, which: np.ndarray) -> "Sightings":
        return Sightings(*(getattr(self, field.name)[which] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.keyframes)

    @property
    def depth_weights(self) -> np.ndarray:
        """(O,) 1 / metres of depth error that count as one pixel; 0 where there is no depth."""
        return np.where(self.depths > 0, 1 / (0.01 + 0.01 * self.depths**2), 0)

    def in_camera(self, points: np.ndarray, map_from_cameras: np.ndarray) -> np.ndarray:
        """(O, 3): each sighting's point of the map, in its keyframe's optical frame."""
        poses = map_from_cameras[self.keyframes]
        return np.einsum("nji,nj->ni", poses[:, :3, :3], points - poses[:, :3, 3])

    def residuals(self, in_camera: np.ndarray) -> np.ndarray:
        """(O, 3) pixels: x, y and weighted depth. Huge for a point that is not in front of the camera."""
        depths = in_camera[:, 2]
        image = (in_camera[:, :2] / np.maximum(depths, 1e-3)[:, None] - self.rays[:, :2]) * self.focals[:, None]
        return np.column_stack([image, np.where(depths > 0.05, (depths - self.depths) * self.depth_weights, 1e3)])

    def errors(self, points: np.ndarray, map_from_cameras: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.residuals(self.in_camera(points, map_from_cameras)), axis=1)


def _depths(view: View, image: np.ndarray | None) -> np.ndarray:
    camera = view.features.camera
    if image is None or camera is None:
        return np.zeros(len(view))
    size = np.array(image.shape[::-1])
    x, y = ((view.pixels + 0.5) * size / (camera.width, camera.height)).astype(int).clip(0, size - 1).T
    nearest, farthest = cv2.erode(image, np.ones((3, 3)))[y, x], cv2.dilate(image, np.ones((3, 3)))[y, x]
    return np.where(farthest < nearest * (1 + _DEPTH_EDGE), image[y, x], 0)
