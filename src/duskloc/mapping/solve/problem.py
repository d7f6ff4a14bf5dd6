"""All measurements of a drive in one least-squares problem."""

from functools import reduce
from operator import add

import numpy as np

from duskloc.mapping.solve.bundle import Bundle
from duskloc.mapping.solve.linear import Posterior
from duskloc.mapping.solve.readings import Given, Odometry
from duskloc.mapping.solve.unknowns import Setting, Unknowns

_INLIER = 2.0  # pixels of a `View`
_WELL_SEEN = 15  # inliers


class Problem:
    def __init__(self, unknowns: Unknowns, bundle: Bundle, given: Given | None, odometry: Odometry | None) -> None:
        self.unknowns, self.bundle, self.given, self.odometry = unknowns, bundle, given, odometry
        self.anchors: Bundle | None = None
        self.is_placed = False  # the given poses count as poses, not just as steps

    @property
    def reported(self) -> tuple[Setting, Setting]:
        """The mounting and delay that the user is told of. Beside given poses, odometry's are only made up for."""
        return (Setting.MOUNTING, Setting.DELAY) if self.given else (Setting.ODOMETRY_MOUNTING, Setting.ODOMETRY_DELAY)

    def adjust(self, width: float) -> Posterior:
        """One Gauss-Newton step, in which sightings that are off by much more than `width` pixels have no say."""
        unknowns, has_frame = self.unknowns, self.anchors is not None or (self.is_placed and self.given is not None)
        parts = [unknowns.prior(first_is_fixed=not has_frame)]
        parts += [each.normal(unknowns, width) for each in (self.bundle, self.anchors) if each and len(each.seen)]
        if self.given:
            parts.append(self.given.of_poses(unknowns) if self.is_placed else self.given.of_steps(unknowns))
        if self.odometry:
            parts.append(self.odometry.of_steps(unknowns))
        posterior = Posterior(reduce(add, parts), len(unknowns.poses))
        unknowns.advance(posterior.step, as_chain=not self.is_placed)
        return posterior

    def well_seen(self) -> np.ndarray:
        """(K,) a mask of the keyframes whose poses the images have a say in."""
        inliers = self.bundle.seen.keyframes[self.bundle.errors < _INLIER]
        return np.bincount(inliers, minlength=len(self.unknowns.poses)) >= _WELL_SEEN
