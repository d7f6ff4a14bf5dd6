"""The demo's picture: a frame as it arrives, what the extractor was given and the pose rests on, and the drive."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from duskloc.files.images import to_grey
from duskloc.geometry import Pose, invert
from duskloc.pipeline import Pipeline
from duskloc.sim.recording import Recording
from duskloc.types import Fix, Frame, Sample

SHOWN_FRAME = 20


class Moment(NamedTuple):
    number: int
    frame: Frame
    enhanced: Frame
    fix: Fix | None


def look_inside(pipeline: Pipeline, samples: Iterable[Sample]) -> Moment:
    """Runs a fresh pipeline as far as the frame to show, and keeps what passed between its stages."""
    for number, sample in enumerate(islice(samples, SHOWN_FRAME + 1)):
        assert sample.frame is not None
        enhanced = pipeline.enhance(sample.frame, sample.odom_from_camera)
        estimate = pipeline.localize(pipeline.follow(enhanced), sample.odom_from_camera, sample.base_from_camera)
        moment = Moment(number, sample.frame, enhanced, estimate.fix)
    return moment


def draw_demo(path: Path, drive: Recording, estimates: Sequence[Pose | None], moment: Moment) -> None:
    figure = Figure(figsize=(13, 3.7), dpi=100, layout="constrained")
    camera, extractor, plan = figure.subplots(1, 3, width_ratios=(1, 1, 0.95))
    camera.imshow(moment.frame.image[..., ::-1])
    camera.set_title("What the camera sees")
    camera.set_axis_off()
    _draw_inliers(extractor, moment)
    _draw_plan(plan, drive, estimates, moment.number)
    figure.savefig(path)


def _draw_inliers(axes: Axes, moment: Moment) -> None:
    """One gain brings the image up for the eye. The extractor divides any gain out."""
    grey, exposures = to_grey(moment.enhanced.image), moment.enhanced.exposures
    pixels = moment.fix.pixels if moment.fix else np.zeros((0, 2))
    axes.imshow(grey, cmap="gray", vmin=0, vmax=np.percentile(grey, 99.5))
    axes.scatter(pixels[:, 0], pixels[:, 1], s=5, color="#2fe06a", linewidths=0)
    source = f"{exposures:.0f} frames stacked" if exposures > 1 else "This frame"
    axes.set_title(f"{source}, with the pose's {len(pixels)} inliers")
    axes.set_axis_off()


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
