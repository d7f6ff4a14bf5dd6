"""`duskloc map build`, `add`, `rebuild`, `info`, `remove`, `undo` and `export`."""

import json
import logging
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from duskloc.cli.options import add_config_options, inputs_of, resolve_config
from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.files.outputs import Output

if TYPE_CHECKING:
    from duskloc.maps import Map

log = logging.getLogger(__name__)

SEQUENCE = "A bag, a folder of images, or a video. To build a map, it needs poses or odometry."
PLAN_SUFFIXES = (".png", ".jpg", ".svg", ".pdf")


def configure(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="ACTION")

    def command(run: Callable[[Namespace], None]) -> ArgumentParser:
        subparser = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        subparser.set_defaults(run=run)
        if run in (build, add):
            subparser.add_argument("sequence", type=Path, metavar="SEQUENCE", help=SEQUENCE)
            subparser.add_argument("--name", help="The run's name in the map. (default: the recording's)")
        subparser.add_argument("map", type=Path, metavar="MAP", help="The map's folder.")
        return subparser

    building = command(build)
    building.add_argument("--overwrite", action="store_true", help="Replace the map that is there.")
    add_config_options(building)

    adding = command(add)
    adding.add_argument("--trust-poses", action="store_true", help="Do not align the run to the map.")
    add_config_options(adding)

    add_config_options(command(rebuild), *(section for section in Config.model_fields if section != "source"))

    inspecting = command(info)
    inspecting.add_argument(
        "--self-test", type=int, default=200, metavar="N", help="Keyframes to test; 0 skips the test. (default: 200)"
    )
    inspecting.add_argument("--plan", type=Path, metavar="FILE", help="Draw the map from above, with its weak places.")
    inspecting.add_argument("--changes", type=Path, metavar="FILE", help="Draw changed places, before and after.")
    inspecting.add_argument("--ply", type=Path, metavar="FILE", help="Write the landmarks as a point cloud.")
    inspecting.add_argument("--json", action="store_true", help="Print JSON.")
    add_config_options(inspecting, "features", "localize", "runtime")

    what = command(remove).add_mutually_exclusive_group(required=True)
    what.add_argument("--run", dest="run_name", metavar="NAME", help="A run, as `map info` lists it.")
    what.add_argument(
        "--region", type=float, nargs="+", metavar="M", help="Opposite corners in metres: X Y X Y, or X Y Z X Y Z."
    )

    command(undo).add_argument("--drop", action="store_true", help="Keep the change, and delete the undo copy.")

    exporting = command(export)
    exporting.add_argument("out", type=Path, metavar="OUT", help="The new map's folder.")
    exporting.add_argument("--no-images", action="store_true", help="Leave out every picture. The poses stay the same.")
    exporting.add_argument("--overwrite", action="store_true", help="Replace the map that is there.")


def build(args: Namespace) -> None:
    """Make a map from a recording. Uses every core, and resumes after an interruption."""
    from duskloc.mapping import build_map
    from duskloc.sequences import open_sequence

    config = _config(args)
    sequence = open_sequence(args.sequence, config.source, truth=True)
    inputs = inputs_of(args, config, sequence.companions)
    _report(build_map(sequence, args.map, config, args.overwrite, args.name, inputs))


def add(args: Namespace) -> None:
    """Align another drive to a map, learn from it what has changed, and add the views that are new."""
    from duskloc.mapping import add_to_map
    from duskloc.sequences import open_sequence

    config = _config(args, args.map)
    sequence = open_sequence(args.sequence, config.source, truth=True)
    inputs = inputs_of(args, config, sequence.companions)
    _report(add_to_map(sequence, args.map, config, args.trust_poses, args.name, inputs), runs=slice(-1, None))


def rebuild(args: Namespace) -> None:
    """Compute a map again from its own images, with a newer network or another preset."""
    from duskloc.mapping import rebuild_map

    config = _config(args, args.map)
    _report(rebuild_map(args.map, config))
    if config.features.mask:
        _mention_undo(args.map, "the masked pixels")


def info(args: Namespace) -> None:
    """Check a map's files, describe it, and test whether it finds its own keyframes."""
    from duskloc.mapping.changes import draw_changes
    from duskloc.mapping.plan import draw_plan, is_drawing, is_ply, write_ply
    from duskloc.mapping.selftest import SelfTest, self_test
    from duskloc.mapping.summary import lines, summarize
    from duskloc.maps import Map

    if args.self_test < 0:
        raise DusklocError("--self-test takes a number of keyframes, 0 or more")
    if any(path and path.suffix.lower() not in PLAN_SUFFIXES for path in (args.plan, args.changes)):
        raise DusklocError(f"--plan and --changes take a file that ends in {', '.join(PLAN_SUFFIXES)}")
    if args.plan and args.changes and args.plan.resolve() == args.changes.resolve():
        raise DusklocError("--plan and --changes need a file each")
    map_, config, test = Map.open(args.map, verify=True), _config(args, args.map), SelfTest()
    inputs = inputs_of(args, config, map_.files())
    plan, changes = (path and Output(path, is_drawing, inputs) for path in (args.plan, args.changes))
    ply = args.ply and Output(args.ply, is_ply, inputs)
    if ply:
        if map_.landmarks is None:
            raise DusklocError(f"{args.map} has no landmarks; `duskloc map rebuild --preset default` gives it some")
        with ply.draft() as path:
            write_ply(map_.landmarks, path)
    try:
        test = self_test(map_, args.self_test, config) if args.self_test else test
    finally:  # a map that cannot be tested, such as one of another network, is still described
        summary = summarize(map_, test)
        print(json.dumps(summary, indent=1) if args.json else "\n".join(lines(summary)))
    if args.self_test and not test.coverage:
        log.info("the self-test needs the map's images, so it is left out")
    if plan:
        with plan.draft() as path:
            draw_plan(map_, test, path)
    if changes:
        with changes.draft() as path:
            draw_changes(map_, path)


def remove(args: Namespace) -> None:
    """Take a run or a region out of a map."""
    from duskloc.mapping import remove_region, remove_run

    _show(remove_region(args.map, args.region) if args.region else remove_run(args.map, args.run_name))
    _mention_undo(args.map, "what was removed")


def undo(args: Namespace) -> None:
    """Take back the last add, remove or rebuild. A second undo brings it back."""
    from duskloc.mapping import drop_undo, undo_change

    _show(drop_undo(args.map) if args.drop else undo_change(args.map))


def export(args: Namespace) -> None:
    """Copy a map for others to use: without its undo copy, and if you wish without its images."""
    from duskloc.mapping import export_map

    _show(export_map(args.map, args.out, not args.no_images, args.overwrite))
    if args.no_images:
        log.info(
            "with no images, this map cannot be rebuilt for another network or preset, be self-tested, "
            "or show its keyframes in reports; keep %s for that",
            args.map,
        )


def _config(args: Namespace, map_folder: Path | None = None) -> Config:
    from duskloc.maps.reader import MapReader

    stored = MapReader(map_folder).config() if map_folder and not args.preset else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return resolve_config(args, stored, defaults={"runtime": {"threads": min(cores, 256)}})


def _show(map_: "Map", runs: slice = slice(None)) -> None:
    from duskloc.mapping.summary import lines, summarize

    print(*lines(summarize(map_), runs), sep="\n")


def _report(map_: "Map", runs: slice = slice(None)) -> None:
    _show(map_, runs)
    log.info("test it with `duskloc map info %s --plan plan.png`", map_.folder)


def _mention_undo(folder: Path, what: str) -> None:
    log.info("the undo copy still holds %s; `duskloc map undo %s --drop` deletes it", what, folder)
