"""Which settings a drive shows to be wrong, beyond what its own noise and the camera model's faults could explain."""

import numpy as np

from duskloc.mapping.solve.bundle import Optics
from duskloc.mapping.solve.problem import Problem
from duskloc.mapping.solve.unknowns import Setting, bend_of

# Standard deviations. A lens always strays a little from its model, which passes for distortion or a turned camera.
_SURE, _SURE_MOUNTING, _SURE_DISTORTION = 5.0, 8.0, 14.0
# Smaller corrections than these gain nothing, and are not worth a user's attention.
_FOCAL, _PIXELS, _METRES, _RADIANS, _SECONDS = 0.005, 1.5, 0.015, np.radians(0.3), 0.01


def misfit(problem: Problem) -> float:
    """How many times too small the solver's standard deviations are, as its residuals tell."""
    of_images = max(1, problem.bundle.misfit / problem.bundle.deviation)
    if problem.given is None:
        return 1.5 * of_images  # odometry's errors are less random than they are taken for
    return of_images * max(1, problem.given.persistence(problem.unknowns))


def hold_insignificant(problem: Problem, errors: np.ndarray, optics: Optics) -> None:
    """`errors` are from the problem's `Posterior`."""
    unknowns = problem.unknowns
    draws = misfit(problem) * errors[:, len(unknowns.poses) :].reshape(-1, *unknowns.settings.shape)

    def is_sure(setting: Setting, owner: int, entries: slice, deviations: float = _SURE) -> bool:
        values, spread = unknowns.settings[setting, owner, entries], draws[:, setting, owner, entries]
        return bool(values @ np.linalg.solve(spread.T @ spread / len(spread), values) > deviations**2)

    mounting, delay = problem.reported
    for owner, settings in enumerate(unknowns.settings.transpose(1, 0, 2)):
        focal = optics.focals[unknowns.owners == owner][0]
        bend = bend_of(optics.cameras[optics.owners.index(owner)], settings[Setting.LENS]) * focal
        if not (bend > _PIXELS and is_sure(Setting.LENS, owner, slice(1, 3), _SURE_DISTORTION)):
            is_wrong = abs(settings[Setting.LENS, 0]) > _FOCAL and is_sure(Setting.LENS, owner, slice(1))
            unknowns.hold((Setting.LENS, owner, slice(int(is_wrong), 6)))
        is_large = (np.linalg.norm(settings[mounting].reshape(2, 3), axis=1) > (_METRES, _RADIANS)).any()
        if not (is_large and is_sure(mounting, owner, slice(6), _SURE_MOUNTING)):
            unknowns.hold((mounting, owner))
        # Driving on a floor does not show how high the camera is, and driving straight not where it sits at all.
        unknowns.hold((mounting, owner, np.abs(settings[mounting]) < draws[:, mounting, owner].std(0)))
        if not (abs(settings[delay, 0]) > _SECONDS and is_sure(delay, owner, slice(1))):
            unknowns.hold((delay, owner))
