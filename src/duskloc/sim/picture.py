"""The demo's picture: a frame as it arrives, the same frame enhanced, and the drive from above."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from duskloc.config import Config, load_config
from duskloc.enhance import make_enhancer
from duskloc.geometry import Pose, invert
from duskloc.sim.recording import Recording

SHOWN_FRAME = 12


def draw_demo(path: Path, drive: Recording, estimates: Sequence[Pose | None], config: Config) -> None:
    """When the localizer runs with no enhancer, the picture shows NEALMF's view, for the human eye."""
    shown = min(SHOWN_FRAME, len(drive) - 1)
    frame = drive[shown].frame
    assert frame is not None
    if config.enhance.method == "none":
        config = load_config("default", config.model_dump(), {"enhance": {"method": "nealmf"}})
    views = {"What the camera sees": frame, f"Enhanced ({config.enhance.method})": make_enhancer(config)(frame)}
    figure = Figure(figsize=(13, 3.7), dpi=100, layout="constrained")
    *panels, plan = figure.subplots(1, 3, width_ratios=(1, 1, 0.95))
    for axes, (title, view) in zip(panels, views.items(), strict=True):
        axes.imshow(view.image[..., ::-1])
        axes.set_title(title)
        axes.set_axis_off()
    _draw_plan(plan, drive, estimates, shown)
    figure.savefig(path)


def _draw_plan(axes: Axes, drive: Recording, estimates: Sequence[Pose | None], shown: int) -> None:
    spaces = drive.render.building.spaces
    floors, furniture = [space.box for space in spaces], [box for space in spaces for box in space.furniture]
    for boxes, colour in (floors, "#e9e9ee"), (furniture, "#b4b4be"):
        for west, south, east, north, *_ in boxes:
            axes.add_patch(Rectangle((west, south), east - west, north - south, color=colour, linewidth=0))
    truth = drive.map_from_cameras[:, :2, 3]
    map_from_odom = drive.map_from_bases[0] @ invert(drive.odom_from_bases[0])
    wheels = (map_from_odom @ drive.odom_from_bases @ drive.base_from_camera)[:, :2, 3]
    found = np.array([(np.nan, np.nan) if pose is None else pose[:2, 3] for pose in estimates])
    axes.plot(*truth.T, color="#9ecae1", linewidth=4, label="truth")
    axes.plot(*wheels.T, color="#e08214", linewidth=0.9, linestyle="--", label="wheels alone")
    axes.plot(*found.T, color="#08306b", linewidth=1.1, label="duskloc")
    axes.plot(*truth[shown], "o", color="#cb181d", markersize=5, label="this frame")
    axes.set_title("The drive from above, in metres")
    axes.set_aspect("equal")
    axes.spines[:].set_visible(False)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
