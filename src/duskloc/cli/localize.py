"""`duskloc localize`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from duskloc.cli.options import add_config_options, resolve_config
from duskloc.errors import DusklocError

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="The TUM trajectory to write.")
    add_config_options(parser, "enhance", "features", "localize", "source", "runtime")
    parser.set_defaults(run=run)


def add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument("map", type=Path, metavar="MAP", help="The map's folder.")
    parser.add_argument("sequence", type=Path, metavar="SEQUENCE", help="A bag, a folder of images, a CSV or a video.")


def run(args: Namespace) -> None:
    from duskloc.evaluate.run import localize_sequence, tum_text
    from duskloc.maps import Map
    from duskloc.pipeline import Pipeline
    from duskloc.sequences import open_sequence

    _check_output(args.out, args.sequence)
    map_ = Map.open(args.map)
    config = resolve_config(args, map_.config)
    sequence = open_sequence(args.sequence, config.source)
    pipeline = Pipeline(map_, config)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    results = localize_sequence(pipeline, sequence)
    args.out.write_text(tum_text(results))
    published = sum(each.pose is not None for each in results)
    log.info("%d of %d frames have a pose, written to %s", published, len(results), args.out)
    if not published:
        log.warning("the last frame was refused: %s", results[-1].reason)


def _check_output(out: Path, sequence: Path) -> None:
    """A slip of the hand must not cost a recording its images or its truth."""
    if out.is_dir():
        raise DusklocError(f"--out takes a file, and {out} is a folder")
    folder = (sequence if sequence.is_dir() else sequence.parent).resolve()
    is_beside = out.is_file() and out.resolve().is_relative_to(folder)
    is_named_as_input = out.stem in ("groundtruth", "odometry", "mounting", "rgb", "depth", sequence.stem)
    if is_beside and (is_named_as_input or out.suffix not in (".tum", ".txt")):
        raise DusklocError(f"{out} may be part of the recording; write the poses to another file")
