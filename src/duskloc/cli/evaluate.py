"""`duskloc evaluate`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from duskloc.cli.localize import add_inputs
from duskloc.cli.options import add_config_options, inputs_of, resolve_config
from duskloc.config import PRESETS, Config, load_config
from duskloc.files.outputs import Output, is_poses, marked, write_together

log = logging.getLogger(__name__)

KINDS = {
    ".tum": is_poses,
    ".json": marked(rb'\A\{\n "map": .*\n "runs": \['),
    ".html": marked(rb"<title>duskloc"),
}


def configure(parser: ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="The folder to write the report in.")
    parser.add_argument("--grid", type=Path, metavar="YAML", help="An occupancy grid to draw the trajectory on.")
    parser.add_argument(
        "--compare",
        nargs="+",
        default=[],
        choices=PRESETS,
        metavar="PRESET",
        help="Run these presets too, each on a temporary map computed from MAP's own images.",
    )
    add_config_options(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    from duskloc.evaluate.grid import Grid
    from duskloc.evaluate.report import write_report
    from duskloc.evaluate.run import Run, localize_sequence
    from duskloc.maps import Map
    from duskloc.monitor import CalibrationMonitor
    from duskloc.pipeline import Pipeline
    from duskloc.sequences import open_sequence

    own_map = Map.open(args.map)
    own = resolve_config(args, own_map.config)
    configs = {args.preset or _preset_of(own): own}
    for name in args.compare:
        configs.setdefault(name, resolve_config(Namespace(**{**vars(args), "preset": name})))
    grid = Grid.from_file(args.grid) if args.grid else None
    sequence = open_sequence(args.sequence, own.source, truth=True, depth=False)
    if sequence.why_unposed:
        log.info("no ground truth, so errors are not reported: %s", sequence.why_unposed)
    inputs = inputs_of(args, own, [*sequence.companions, *own_map.files()])
    files = "report.html", "report.json", "poses.tum", *(f"poses-{name}.tum" for name in list(configs)[1:])
    outputs = {file: Output(args.out / file, KINDS[Path(file).suffix], inputs) for file in files}

    with TemporaryDirectory(prefix="duskloc-") as scratch:
        runs = []
        for name, config in configs.items():
            map_ = own_map
            if config is not own:
                from duskloc.mapping import export_map, rebuild_map

                log.info("computing a temporary map for the %s preset", name)
                export_map(args.map, Path(scratch, name))
                map_ = rebuild_map(Path(scratch, name), config)
            monitor = CalibrationMonitor(map_)
            results = localize_sequence(Pipeline(map_, config), sequence, f"Localizing: {name}", monitor)
            runs.append(Run(name, map_, config.model_dump(mode="json"), results, monitor.warnings()))
        report = write_report(draft := Path(scratch, "report"), runs, sequence, grid)
        write_together({output: (draft / file).read_bytes() for file, output in outputs.items()})
    for line in runs[0].warnings.values():
        log.warning("%s", line)
    print(*map(_headline, report["runs"]), f"Report: {args.out / 'report.html'}", sep="\n")


def _preset_of(config: Config) -> str:
    def methods(config: Config) -> tuple[str, ...]:
        return config.enhance.method, config.features.method, config.localize.method

    return next((name for name in PRESETS if methods(load_config(name)) == methods(config)), "custom")


def _headline(run: dict[str, Any]) -> str:
    facts = [f"{run['published']} of {run['frames']} frames have a pose"]
    if score := run["score"]:
        facts.append("{fine}% fine, {usable}% usable, {wrong} wrong".format(**score))
        if score["published"]:
            facts.append("median error {median_cm} cm and {median_deg}°".format(**score))
    if gap := run["longest_gap"]:
        facts.append(f"longest gap {gap['seconds']:.1f} s")
    return f"{run['name']}: {'; '.join(facts)}"
