"""`duskloc demo`."""

import logging
import os
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Literal

from pydantic import Field

from duskloc.cli.options import add_config_options, add_model_options, resolve_config, resolve_model
from duskloc.config.section import Section
from duskloc.errors import DusklocError

log = logging.getLogger(__name__)

MARK = ".duskloc-demo"  # a folder with this file in it is the demo's to overwrite


class Demo(Section):
    out: Path = Path("duskloc-demo")
    """The folder for the map, the drive's bag, the poses and the picture."""
    light: Literal["lit", "dim", "dark", "night", "lamps"] = "dark"
    """The light on the drive. `lamps` is pools of light with darkness between them."""
    seed: int = Field(0, ge=0)
    """Another seed gives another building."""
    rooms: int = Field(2, ge=1, le=40)
    """The building's size."""
    frames: int | None = Field(None, ge=1, le=100_000)
    """The length of the drive, in place of one lap."""


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser, Demo)
    add_config_options(parser, "enhance", "features", "localize", "runtime")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from duskloc import sim
    from duskloc.evaluate.run import localize_sequence, tum_text
    from duskloc.mapping import build_map
    from duskloc.pipeline import Pipeline
    from duskloc.progress import track
    from duskloc.score import score
    from duskloc.sequences import open_sequence, write_bag
    from duskloc.sim.picture import draw_demo

    demo = resolve_model(args, Demo)
    config = resolve_config(args, defaults={"runtime": {"threads": min(os.cpu_count() or 1, 4)}})
    building, out = sim.Building(demo.seed, demo.rooms), demo.out
    _clear(out)

    survey = sim.survey(building, step=0.35)
    log.info("mapping a rendered building from %d images taken in the light", len(survey))
    map_ = build_map(track(survey, "Surveying"), out / "map", config, overwrite=True)

    drive = sim.drive(building, light=demo.light, frames=demo.frames, rate=8, speed=1.0, seed=demo.seed)
    log.info("driving another route for %d frames (light: %s)", len(drive), demo.light)
    write_bag(out / "drive", track(drive, "Driving"), compressed="jpg")
    pipeline = Pipeline(map_, config)
    results = localize_sequence(pipeline, open_sequence(out / "drive"))
    (out / "poses.tum").write_text(tum_text(results))

    poses = [result.pose for result in results]
    result = score(poses, list(drive.map_from_cameras))
    draw_demo(out / "demo.png", drive, poses, config)
    print(f"frames with a pose   {result.published} of {result.frames}")
    print(f"within 10 cm and 5°  {result.fine}%")
    print(f"wrong poses          {result.wrong}")
    if result.published:
        print(f"median error         {result.median_cm} cm, {result.median_deg}°")
        print(f"95th percentile      {result.p95_cm} cm")
    print(f"picture              {out / 'demo.png'}")


def _clear(out: Path) -> None:
    """Makes room for a new run, and takes nothing from a folder that the demo did not make."""
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()) and not (out / MARK).exists():
        raise DusklocError(f"{out} holds other files; give --out a new or empty folder")
    (out / MARK).touch()
    if (out / "drive").exists():
        shutil.rmtree(out / "drive")
