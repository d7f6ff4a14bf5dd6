"""What was wrong with a drive, in lines for its user and in settings for the robot."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import median_filter

from duskloc.camera import Camera
from duskloc.geometry import Pose, invert
from duskloc.mapping.solve.chain import pauses
from duskloc.mapping.solve.drive import Correction, Finding
from duskloc.mapping.solve.linear import advanced, sizes
from duskloc.mapping.solve.solver import Solver
from duskloc.mapping.solve.unknowns import Setting, bend_of, with_lens

_LISTED_JUMPS = 8
_OFFSET = (0.02, np.radians(0.2))  # metres and radians: a run that is nearer to the map is in its frame
_ASTRAY = 0.1  # metres from the given poses
_FASTEST = 3.0  # metres a second
_UNSEEN = np.radians(0.4)  # the images tell a step's turn better than this
_UNFIT = 1.5  # pixels of a `View`


def of_camera(
    solver: Solver, owner: int, name: str, camera: Camera, mounting: Pose, time_offset: float
) -> tuple[list[Finding], Correction]:
    """`camera`, `mounting` (which may be NaN) and `time_offset` are what the drive was read with."""
    settings, whose = solver.unknowns.settings[:, owner], f"camera {name}'s" if name else "the camera's"
    lens, step, delay = settings[Setting.LENS], *(settings[setting] for setting in solver.problem.reported)
    solved, findings = with_lens(camera, lens), []
    if abs(lens[0]) > 0.002:
        line = f"{whose} focal length is {solved.focal:.1f} pixels, not {camera.focal:.1f} ({100 * lens[0]:+.1f}%)"
        findings.append(Finding("focal", f"{line}; the map uses the corrected calibration"))
    if lens[1:].any():
        line = f"{whose} distortion is wrong by up to {bend_of(camera, lens) * camera.focal:.0f} pixels"
        values = "k1 is {:.3f} and k2 {:.3f}".format(*solved.distortion)
        findings.append(Finding("distortion", f"{line}: {values}; the map uses the corrected calibration"))
    true_from_believed = advanced(np.eye(4), step[None])[0]
    if step.any():
        right, down, ahead = 100 * invert(true_from_believed)[:3, 3]
        up, to_right, clockwise = -np.degrees(step[3:])
        findings.append(
            Finding(
                "mounting",
                f"{whose} mounting is wrong by {_size(step)}: it sits {_way(ahead, ' cm', 'ahead', 'behind')}, "
                f"{_way(right, ' cm', 'right', 'left')} and {_way(down, ' cm', 'lower', 'higher')}, and is turned "
                f"{_way(up, '°', 'up', 'down')}, {_way(to_right, '°', 'right', 'left')} and "
                f"{_way(clockwise, '°', 'clockwise', 'anticlockwise')}; the map's poses are corrected",
            )
        )
    if delay[0]:
        line = f"{whose} images are stamped {abs(1000 * delay[0]):.0f} ms {'late' if delay[0] > 0 else 'early'}"
        remedy = f"the map's poses are corrected for that delay, and time_offset should be {time_offset - delay[0]:.3f}"
        findings.append(Finding("delay", f"{line}; {remedy}"))
    return findings, Correction(
        solved if lens.any() else None,
        mounting @ invert(true_from_believed) if step.any() and np.isfinite(mounting).all() else None,
        time_offset - float(delay[0]) if delay[0] else None,
    )


def of_poses(solver: Solver) -> Iterator[Finding]:
    problem, times, count = solver.problem, solver.times, len(solver.times)
    for jump in solver.jumps[:_LISTED_JUMPS]:
        where = f"{times[jump.after]:.1f} s into the recording"
        yield Finding("jump", f"the given poses jump by {_size(jump.step)}, {where}; the drift before it is taken out")
    if (leaps := np.flatnonzero(solver.leaps & ~pauses(times))).size:
        line = f"the given poses and odometry jump apart by metres, {times[leaps[0] + 1]:.1f} s into the recording"
        remedy = "that is too far for a drift, so the poses are kept: check that SLAM was not lost before it"
        yield Finding("jump", f"{line}; {remedy}", mended=False)
    if more := solver.jumps[_LISTED_JUMPS:]:
        largest = max(sizes(jump.step)[0] for jump in more)
        yield Finding("jump", f"they jump {len(more)} more times, by up to {100 * largest:.0f} cm; all are taken out")
    if (sizes(offset := solver.unknowns.settings[Setting.OFFSET, 0]) > _OFFSET).any():
        yield Finding(
            "offset", f"this run's poses are offset from the map by {_size(offset)}; it is aligned to the map"
        )
    if problem.given is None:
        closed = f"{len({loop.end for loop in solver.loops})} of {count} keyframes close a loop"
        if solver.anchors:
            line = f"this run is tied to the map at {len(solver.anchors)} of {count} keyframes, and by odometry between"
        else:
            drift = closed if solver.loops else "no loop closes, so some drift stays: drive past the start again"
            line = f"the map is made from odometry and the images, and its frame starts at the first pose; {drift}"
        yield Finding("odometry", f"there are no poses in the map, so {line}")
        yield from _leaps(solver)
    else:
        astray = sizes(problem.given.errors(solver.unknowns))[:, 0] - problem.given.slack[:, 0]
        if (astray := median_filter(astray, 5, mode="mirror")).max() > _ASTRAY:
            yield Finding(
                "disagreement",
                f"the given poses drift from what the images show, by {100 * astray.max():.0f} cm at "
                f"{times[astray.argmax()]:.1f} s, and no jump explains it; the map follows the images, so it may be "
                "that far off the grid: record again once SLAM has closed its loops",
                mended=False,
            )
    if problem.bundle.median_error > _UNFIT:
        line = f"the images disagree with the solved poses by {problem.bundle.median_error:.1f} pixels"
        yield Finding("disagreement", f"{line}; check the calibration, and record more slowly", mended=False)


def _leaps(solver: Solver) -> Iterator[Finding]:
    """Steps that no robot takes, and that nothing but odometry vouches for."""
    poses, times = solver.unknowns.poses, solver.times
    lengths = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1)
    is_leap = (lengths > 1 + _FASTEST * np.diff(times)) | (pauses(times) & (solver.step_deviations[:, 1] > _UNSEEN))
    is_leap &= np.diff(solver.unknowns.owners) == 0
    for step in np.flatnonzero(is_leap).tolist():
        if not solver.anchors and not any(loop.start <= step < loop.end for loop in solver.loops):
            line = f"the recording breaks off {times[step]:.1f} s in, and only odometry ties its two parts"
            remedy = "if the robot was restarted or carried, map the first part and `map add` the second"
            yield Finding("odometry", f"{line}; {remedy}", mended=False)
            return


def left_alone(finding: Finding) -> Finding:
    fault = finding.line.partition("; ")[0]
    return Finding(finding.kind, f"{fault}; this is not mended, as mapping.refine_poses is off", mended=False)


def _size(step: np.ndarray) -> str:
    metres, radians = sizes(step)
    return f"{100 * metres:.0f} cm and {np.degrees(radians):.1f}°"


def _way(value: float, unit: str, positive: str, negative: str) -> str:
    return f"{abs(value):.1f}{unit} {positive if value > 0 else negative}"
