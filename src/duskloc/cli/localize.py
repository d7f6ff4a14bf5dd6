"""`duskloc localize`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from duskloc.cli.options import add_config_options, inputs_of, resolve_config
from duskloc.files.outputs import Output, is_poses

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

    map_ = Map.open(args.map)
    config = resolve_config(args, map_.config)
    sequence = open_sequence(args.sequence, config.source)
    out = Output(args.out, is_poses, inputs_of(args, config, [*sequence.companions, *map_.files()]))
    results = localize_sequence(Pipeline(map_, config), sequence)
    out.write(tum_text(results))
    published = sum(each.pose is not None for each in results)
    log.info("%d of %d frames have a pose, written to %s", published, len(results), args.out)
    if not published:
        log.warning("the last frame was refused: %s", results[-1].reason)
