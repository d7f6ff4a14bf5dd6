"""`duskloc demo`."""

import logging
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import Field

from duskloc.cli.options import add_config_options, add_model_options, inputs_of, resolve_config, resolve_model
from duskloc.config.section import Section
from duskloc.errors import DusklocError

log = logging.getLogger(__name__)

MARK = ".duskloc-demo"  # a folder with this file in it is the demo's; it lists the files of the map and the drive


class Demo(Section):
    out: Path = Path("duskloc-demo")
    """The folder for the map, the drive's bag, the poses and the picture."""
    light: Literal["lit", "dim", "dark", "night", "black", "lamps"] = "dark"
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
    from duskloc.files.outputs import Output, is_poses, marked
    from duskloc.mapping import build_map
    from duskloc.pipeline import Pipeline
    from duskloc.process.progress import track
    from duskloc.score import score
    from duskloc.sequences import open_sequence, write_bag
    from duskloc.sim.picture import draw_demo, look_inside

    demo = resolve_model(args, Demo)
    config = resolve_config(args, defaults={"runtime": {"threads": min(os.cpu_count() or 1, 4)}})
    building, out, inputs = sim.Building(demo.seed, demo.rooms), demo.out, inputs_of(args, config)
    _claim(out)
    trajectory = Output(out / "poses.tum", is_poses, inputs)
    picture = Output(out / "demo.png", marked(rb"Matplotlib"), inputs)

    with TemporaryDirectory(prefix=".duskloc-", dir=out) as folder, picture.draft() as drawing:
        draft, survey = Path(folder), sim.survey(building, step=0.35)
        log.info("mapping a rendered building from %d images taken in the light", len(survey))
        map_ = build_map(track(survey, "Surveying"), draft / "map", config)

        later = building.rearranged(0.2, demo.seed)
        drive = sim.drive(
            later, light=demo.light, frames=demo.frames, rate=8, speed=1.0, seed=demo.seed, people=2, shutter=0.01
        )
        log.info("driving another route for %d frames (light: %s)", len(drive), demo.light)
        write_bag(draft / "drive", track(drive, "Driving"), compressed="jpg")
        results = localize_sequence(Pipeline(map_, config), open_sequence(draft / "drive"))
        poses = [result.pose for result in results]
        draw_demo(drawing, drive, poses, look_inside(Pipeline(map_, config), open_sequence(draft / "drive")))
        trajectory.write(tum_text(results))
        _replace_last_run(draft, out)

    result = score(poses, list(drive.map_from_cameras))
    print(f"frames with a pose   {result.published} of {result.frames}")
    print(f"within 10 cm and 5°  {result.fine}%")
    print(f"wrong poses          {result.wrong}")
    if result.published:
        print(f"median error         {result.median_cm} cm, {result.median_deg}°")
        print(f"95th percentile      {result.p95_cm} cm")
    print(f"picture              {picture.path}")


def _claim(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()) and not (out / MARK).exists():
        raise DusklocError(f"{out} holds other files; give --out a new or empty folder")
    (out / MARK).touch()


def _replace_last_run(draft: Path, out: Path) -> None:
    """Removes only what the last run listed as its own."""
    old = set((out / MARK).read_text(encoding="utf-8").splitlines())
    for name in old.intersection(_files_in(out)):
        (out / name).unlink()
    new = _files_in(draft)
    (out / MARK).write_text("\n".join(new), encoding="utf-8")
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)


def _files_in(folder: Path) -> list[str]:
    return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
