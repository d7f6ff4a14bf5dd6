"""All measurements of a drive in one least-squares problem."""

from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from duskloc.mapping.solve.bundle import Bundle
from duskloc.mapping.solve.linear import Normal, Posterior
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
        """One Gauss-Newton step, in which sightings that are off by much more than `width` pixels have no say.

        The answer is as large as the problem: let go of it before the next call.
        """
        posterior = Posterior(reduce(add, self._normals(width)), len(self.unknowns.poses))
        self.unknowns.advance(posterior.step, as_chain=not self.is_placed)
        return posterior

    def well_seen(self) -> np.ndarray:
        """(K,) a mask of the keyframes whose poses the images have a say in."""
        inliers = self.bundle.seen.keyframes[self.bundle.errors < _INLIER]
        return np.bincount(inliers, minlength=len(self.unknowns.poses)) >= _WELL_SEEN

    def _normals(self, width: float) -> Iterator[Normal]:
        unknowns, given = self.unknowns, self.given
        yield unknowns.prior(first_is_fixed=not (self.anchors or (self.is_placed and given)))
        if given:
            yield given.of_poses(unknowns) if self.is_placed else given.of_steps(unknowns)
        if self.odometry and len(self.odometry.starts):
            yield self.odometry.of_steps(unknowns)
        for bundle in self.anchors, self.bundle:
            if bundle and len(bundle.seen):
                yield bundle.normal(unknowns, width)
