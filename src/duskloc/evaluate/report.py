"""Writes an evaluation: JSON, TUM files and one HTML page that needs nothing else."""

import json
from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from duskloc.evaluate import plots
from duskloc.evaluate.grid import Grid
from duskloc.evaluate.run import Run, tum_text
from duskloc.evaluate.summary import summarize
from duskloc.evaluate.worst import worst_frames
from duskloc.score import FINE, USABLE, WRONG
from duskloc.sequences import Sequence


def write_report(folder: Path, runs: list[Run], sequence: Sequence, grid: Grid | None = None) -> dict[str, Any]:
    """Returns the content of `report.json`. The first run's poses are `poses.tum`, the others' `poses-NAME.tum`."""
    report = {
        "map": str(runs[0].map.folder),
        "sequence": str(sequence.path),
        "why_no_truth": sequence.why_unposed,
        "limits": {"fine": FINE, "usable": USABLE, "wrong": WRONG},
        "runs": [summarize(run) for run in runs],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for run in runs:
        (folder / ("poses.tum" if run is runs[0] else f"poses-{run.name}.tum")).write_text(tum_text(run.results))
    (folder / "report.json").write_text(json.dumps(report, indent=1, allow_nan=False) + "\n")

    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    pages.filters["base64"] = lambda data: b64encode(data).decode()
    page = pages.get_template("report.html").render(
        **report,
        times=runs[0].times,
        trajectories=plots.trajectories(runs, grid),
        timeline=plots.timeline(runs),
        recall=plots.recall(runs) if runs[0].judged else None,
        worst=worst_frames(runs, sequence),
    )
    (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
    return report
