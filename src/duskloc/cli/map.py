"""`duskloc map build`, `add`, `rebuild` and `info`."""

import json
import logging
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from duskloc.cli.options import add_config_options, resolve_config
from duskloc.config import Config
from duskloc.errors import DusklocError

log = logging.getLogger(__name__)

SEQUENCE = "A recording with poses: a bag, a folder of images, or a video."
PLAN_SUFFIXES = (".png", ".jpg", ".svg", ".pdf")
LISTED_WEAK_PLACES = 10


def configure(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="ACTION")

    def command(run: Callable[[Namespace], None]) -> ArgumentParser:
        subparser = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        subparser.set_defaults(run=run)
        return subparser

    building, adding, rebuilding, inspecting = map(command, (build, add, rebuild, info))
    for subparser in (building, adding):
        subparser.add_argument("sequence", type=Path, metavar="SEQUENCE", help=SEQUENCE)
    for subparser in (building, adding, rebuilding, inspecting):
        subparser.add_argument("map", type=Path, metavar="MAP", help="The map's folder.")
    building.add_argument("--overwrite", action="store_true", help="Replace the map that is there.")
    adding.add_argument("--trust-poses", action="store_true", help="Add the run even if the map places it elsewhere.")
    inspecting.add_argument(
        "--self-test", type=int, default=200, metavar="N", help="Keyframes to test; 0 skips the test. (default: 200)"
    )
    inspecting.add_argument("--plan", type=Path, metavar="FILE", help="Draw the map from above, with its weak places.")
    inspecting.add_argument("--ply", type=Path, metavar="FILE", help="Write the landmarks as a point cloud.")
    inspecting.add_argument("--json", action="store_true", help="Print JSON.")
    add_config_options(building)
    add_config_options(adding)
    add_config_options(rebuilding, *(section for section in Config.model_fields if section != "source"))
    add_config_options(inspecting, "features", "localize", "runtime")


def build(args: Namespace) -> None:
    """Make a map from a recording. Uses every core, and resumes after an interruption."""
    from duskloc.mapping import build_map
    from duskloc.sequences import open_sequence

    config = _config(args)
    _report(build_map(open_sequence(args.sequence, config.source, truth=True), args.map, config, args.overwrite))


def add(args: Namespace) -> None:
    """Merge another recording, whose poses are in the same frame, into a map."""
    from duskloc.mapping import add_to_map
    from duskloc.sequences import open_sequence

    config = _config(args, args.map)
    _report(add_to_map(open_sequence(args.sequence, config.source, truth=True), args.map, config, args.trust_poses))


def rebuild(args: Namespace) -> None:
    """Compute a map again from its own images, with a newer network or another preset."""
    from duskloc.mapping import rebuild_map

    _report(rebuild_map(args.map, _config(args, args.map)))


def info(args: Namespace) -> None:
    """Check a map's files, describe it, and test whether it finds its own keyframes."""
    from duskloc.mapping.selftest import self_test
    from duskloc.mapping.summary import draw_plan, summarize, write_ply
    from duskloc.maps import Map

    if args.self_test < 0:
        raise DusklocError("--self-test takes a number of keyframes, 0 or more")
    if args.plan and args.plan.suffix.lower() not in PLAN_SUFFIXES:
        raise DusklocError(f"--plan takes a file that ends in {', '.join(PLAN_SUFFIXES)}")
    map_, config, trials = Map.open(args.map, verify=True), _config(args, args.map), []
    if args.ply:
        if map_.landmarks is None:
            raise DusklocError(f"{args.map} has no landmarks; `duskloc map rebuild --preset default` gives it some")
        write_ply(map_.landmarks, args.ply)
    try:
        trials = self_test(map_, args.self_test, config) if args.self_test else []
    finally:  # a map that cannot be tested, such as one of another network, is still described
        summary = summarize(map_, trials)
        print(json.dumps(summary, indent=1) if args.json else "\n".join(_lines(summary)))
    if args.plan:
        draw_plan(map_, trials, args.plan)


def _config(args: Namespace, map_folder: Path | None = None) -> Config:
    from duskloc.maps.reader import MapReader

    stored = MapReader(map_folder).config() if map_folder and not args.preset else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return resolve_config(args, stored, defaults={"runtime": {"threads": min(cores, 256)}})


def _report(map_: Any) -> None:
    from duskloc.mapping.summary import summarize

    print(*_lines(summarize(map_, [])), sep="\n")
    log.info("test it with `duskloc map info %s --plan plan.png`", map_.folder)


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    size, count = summary["bytes"], summary["keyframes"]
    settings = (f"{name}.{key}={value}" for name, keys in summary["settings"].items() for key, value in keys.items())
    yield f"Keyframes     {count:,}, over {' × '.join(f'{side:.1f}' for side in summary['extent_metres'])} m"
    yield f"Size          {size / 1e6:,.1f} MB, {size / count / 1e3:.0f} KB a keyframe"
    yield f"Features      {summary['extractor']}"
    yield f"Settings      {' '.join(settings)}"
    if landmarks := summary.get("landmarks"):
        yield "Landmarks     {count:,}; the median keyframe sees {median_in_view:.0f}".format(**landmarks)
        yield "Reprojection  {mean_reprojection_pixels:.2f} px on average".format(**landmarks)
        yield (
            "Refinement    moved the median pose {median_refinement_metres:.3f} m and {median_refinement_degrees:.2f}°"
        ).format(**landmarks)
    if test := summary.get("self_test"):
        yield "Self-test     {fine} of {tried} fine, {coarse} coarse, {refused} refused, {wrong} wrong".format(**test)
        if landmarks and test["median_error_metres"] is not None:
            yield f"Median error  {test['median_error_metres']:.3f} m"
        for number, place in enumerate(test["weak_places"][:LISTED_WEAK_PLACES], 1):
            position = ", ".join(f"{value:.1f}" for value in place["position"])
            yield f"Weak place {number:<2} ({position}), {len(place['keyframes'])} tested there: {place['reason']}"
        if (unlisted := len(test["weak_places"]) - LISTED_WEAK_PLACES) > 0:
            yield f"              and {unlisted} more, in --plan and --json"
