"""The report's charts, each as the bytes of a PNG, whose size does not grow with the recording."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from duskloc.evaluate.grid import Grid
from duskloc.evaluate.run import UNREADABLE, Run
from duskloc.score import FINE, WRONG, is_wrong, stack_poses
from duskloc.types import State

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")  # of runs; told apart by colour-blind readers too
STATE_COLOURS = {
    **{state.value: "#bbbbbb" for state in State},
    State.TRACKING.value: "#009e73",
    State.COASTING.value: "#f0e442",
    State.OFF_MAP.value: "#56b4e9",
    State.AMBIGUOUS.value: "#cc79a7",
    State.LOST.value: "#d55e00",
    UNREADABLE: "#000000",
}
_RED = "#d00000"
_WIDTH = 11  # inches


def trajectories(runs: list[Run], grid: Grid | None) -> bytes:
    """One plan a run, all at one scale."""
    columns = min(len(runs), 2)
    rows = -(-len(runs) // columns)
    figure = _figure(6.5 if columns == 1 else 4.8 * rows)
    keyframes = runs[0].map.map_from_cameras[:, :3, 3]
    plane = [0, 1] if grid else _plane(keyframes)
    for number, run in enumerate(runs):
        first = figure.axes[0] if figure.axes else None
        axes = figure.add_subplot(rows, columns, number + 1, sharex=first, sharey=first)
        true = stack_poses([each.truth for each in run.results])[:, plane, 3]
        estimated = stack_poses([each.pose for each in run.results])[:, plane, 3]
        missed, wrong = np.isnan(estimated[:, 0]) & np.isfinite(true[:, 0]), is_wrong(*run.errors)
        axes.plot(*keyframes[:, plane].T, "s", color="#b5b5b5", markersize=3, label="keyframes")
        if changed := [place.position for _, place in run.map.changes()]:
            axes.plot(*np.array(changed)[:, plane].T, "*", color="#e6007e", markersize=12, label="changed")
        if run.judged:
            axes.plot(*true.T, color="black", linewidth=1, label="truth")
        if missed.any():
            axes.plot(*true[missed].T, "o", color="#d55e00", markersize=4, fillstyle="none", label="no pose")
        axes.plot(*estimated.T, ".", color=_colour(number), markersize=5, label="estimate")
        if wrong.any():
            axes.plot(*estimated[wrong].T, "x", color=_RED, markersize=7, label="wrong")
        if grid:
            _draw_grid(axes, grid)
        axes.set(title=run.name, xlabel=f"{'xyz'[plane[0]]} (m)", ylabel=f"{'xyz'[plane[1]]} (m)", aspect="equal")
    lines = {line.get_label(): line for axes in reversed(figure.axes) for line in axes.lines}
    figure.legend(handles=lines.values(), loc="outside lower center", ncols=5, frameon=False)
    if not grid:
        _widen(figure.axes[0])
    return _png(figure)


def timeline(runs: list[Run]) -> bytes:
    """Error where there is truth, the localizer's own evidence, and its state."""
    series = {
        "position error (cm)": [100 * run.errors[0] for run in runs],
        "rotation error (°)": [run.errors[1] for run in runs],
        "claimed σ (cm)": [100 * np.array([each.sigma for each in run.results], float) for run in runs],
        "inliers": [np.array([each.inliers or None for each in run.results], float) for run in runs],
    }
    series = {label: lines for label, lines in series.items() if np.isfinite(lines).any()}
    heights = [*[1.6] * len(series), 0.3 * len(runs)]
    figure = _figure(sum(heights) + 1.3)
    *charts, strip = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (label, lines) in zip(charts, series.items(), strict=True):
        for number, (run, values) in enumerate(zip(runs, lines, strict=True)):
            axes.plot(run.times, values, ".-", color=_colour(number), markersize=3, linewidth=0.6, label=run.name)
        if np.nanmax(lines) > 20 * np.nanpercentile(lines, 25) + 1:
            axes.set_yscale("symlog", linthresh=1)
            axes.yaxis.set_major_formatter("{x:g}")
        axes.set(ylabel=label, ylim=(0, 1.15 * np.nanmax(lines) or 1))
        axes.grid(alpha=0.3)
    if charts and len(runs) > 1:
        charts[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=len(runs), frameon=False)
    _draw_states(strip, runs)
    seen = {each.state for run in runs for each in run.results}
    patches = [Patch(color=colour, label=state) for state, colour in STATE_COLOURS.items() if state in seen]
    figure.legend(handles=patches, loc="outside lower center", ncols=6, frameon=False)
    return _png(figure)


def recall(runs: list[Run]) -> bytes:
    """The share of all frames with truth that are within each error."""
    figure = _figure(3.4)
    for kind, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        scale, label = ((100, "position error (cm)"), (1, "rotation error (°)"))[kind]
        limits = np.linspace(0, WRONG[kind], 400)
        for number, run in enumerate(runs):
            counts = np.searchsorted(np.sort(run.errors[kind]), limits, side="right")  # NaN sorts last
            axes.plot(scale * limits, 100 * counts / run.judged, color=_colour(number), label=run.name)
        axes.axvline(scale * FINE[kind], color="grey", linestyle=":")
        axes.set(xlabel=label, xlim=(0, scale * WRONG[kind]), ylim=(-2, 102))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("frames within it (%)")
    figure.axes[1].legend(loc="lower right")
    return _png(figure)


def _plane(positions: np.ndarray) -> list[int]:
    """x and y, unless the map's z is plainly not up, as in one from structure from motion."""
    extents = np.ptp(positions, axis=0)
    return [0, 1] if extents[2] <= 2 * extents.min() + 0.1 else sorted(np.argsort(extents)[1:].tolist())


def _widen(axes: Axes) -> None:
    """A straight drive would otherwise be a sliver."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    wider, taller = max((top - bottom) - (right - left), 0) / 2, max((right - left) / 2 - (top - bottom), 0) / 2
    axes.set(xlim=(left - wider, right + wider), ylim=(bottom - taller, top + taller))


def _draw_grid(axes: Axes, grid: Grid) -> None:
    height, width = grid.resolution * np.array(grid.image.shape)
    map_from_grid = Affine2D().rotate(grid.origin[2]).translate(*grid.origin[:2])
    picture = axes.imshow(grid.image, cmap="gray", vmin=0, vmax=255, extent=(0, width, 0, height), alpha=0.7)
    picture.set_transform(map_from_grid + axes.transData)
    points = [map_from_grid.transform([(0, 0), (width, 0), (0, height), (width, height)])]
    points += [np.asarray(line.get_xydata()) for line in axes.lines]
    low, high = np.nanmin(np.vstack(points), axis=0), np.nanmax(np.vstack(points), axis=0)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))


def _draw_states(axes: Axes, runs: list[Run]) -> None:
    times = np.maximum.accumulate(runs[0].times)
    edges = np.append(times, times[-1] + (np.median(np.diff(times)) if times[-1] else 1))
    states = [[list(STATE_COLOURS).index(each.state) for each in run.results] for run in runs]
    colours = ListedColormap(list(STATE_COLOURS.values()))
    axes.pcolormesh(edges, np.arange(len(runs) + 1), states, cmap=colours, vmin=0, vmax=len(STATE_COLOURS) - 1)
    axes.set_yticks(np.arange(len(runs)) + 0.5, [run.name for run in runs])
    axes.set(xlabel="time (s)", ylim=(len(runs), 0))


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _figure(height: float) -> Figure:
    return Figure(figsize=(_WIDTH, height), dpi=110, layout="constrained")


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
