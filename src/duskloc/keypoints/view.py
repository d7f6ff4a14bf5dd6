"""A frame's keypoints, made ready for geometry."""

from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from duskloc.keypoints.matching import unit_descriptors, upright
from duskloc.types import Features

_CLEAR_VIEW, _BLIND_VIEW = 80, 15  # keypoints that stand clear of noise
_WIDEST = 3.0  # tangent of the angle from the optical axis; beyond it the plane z = 1 stretches errors too much


class View:
    """Keypoints on an ideal pinhole image, centred on the optical axis, in pixels as the extractor saw them.

    Every tolerance of mapping and localization is in these pixels, so none depends on the camera's resolution.
    """

    def __init__(self, features: Features, keep: np.ndarray | bool = True) -> None:
        camera = features.camera
        assert camera is not None
        rays = camera.unproject(features.keypoints)
        usable = np.flatnonzero(keep & (np.maximum(*np.abs(rays).T) < _WIDEST))
        self.features, self.rows = features, usable  # (N,) of the features
        self.clear = int(usable.searchsorted(features.clear_keypoints))  # how many of the first stand clear of noise
        self.focal = camera.focal / features.pixel_size
        self.pixels = features.keypoints.take(usable, 0)  # (N, 2) in the frame
        self.points = rays.take(usable, 0) * self.focal  # (N, 2)
        self.descriptors = unit_descriptors(features.descriptors.take(usable, 0))
        low, high = np.transpose([(axis.min(initial=0), axis.max(initial=0)) for axis in self.points.T])
        self.centre, self.reach = (low + high) / 2, (high - low) / 2 + 3  # the box that holds the keypoints

    def __len__(self) -> int:
        return len(self.points)

    @property
    def is_clear(self) -> bool:
        """It shows enough, well enough, that finding nothing in it means something."""
        return self.clear >= _CLEAR_VIEW

    @property
    def is_blind(self) -> bool:
        return self.clear < _BLIND_VIEW

    def upright(self, roll: float) -> np.ndarray:
        """The descriptors that the camera would have got without its `roll`."""
        return upright(self.descriptors, roll, self.features.extractor)

    @cached_property
    def rays(self) -> np.ndarray:
        """(N, 3) in the optical frame, with z = 1."""
        return np.column_stack([self.points / self.focal, np.ones(len(self))])

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False, compact_nodes=False)
