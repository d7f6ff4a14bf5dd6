"""The table of docs/surveys.md: a survey is given each fault in turn, mapped, and judged by a query that stays true.

    python benchmarks/surveys.py DATA/cases/albert --tools FOLDER --work FOLDER [--size -0.5] [--faults jump late]

`--tools` holds two scripts. `spoil.py SURVEY OUT FAULT --size S` copies a survey with a fault, and
`score.py QUERY POSES [--align]` prints the errors as JSON.
"""

import json
import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from accuracy import header, row
from duskloc import Map

FAULTS = ("none", "jump", "mounting", "late", "focal", "odometry", "offset")


def run(*arguments: object) -> tuple[str, float]:
    """What Python prints with these arguments, and its CPU seconds."""
    before = os.times()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout, sum(os.times()[2:4]) - sum(before[2:4])


def duskloc(*arguments: object) -> float:
    return run("-m", "duskloc", *arguments, "--threads", 1)[1]


def make_map(fault: str, args: Namespace) -> tuple[Path, float]:
    """A run with an offset is added to the map of the true survey."""
    survey, folder = args.case / "map", args.work / f"map_{fault}"
    shutil.rmtree(folder, ignore_errors=True)
    if fault != "none":
        shutil.rmtree(survey := args.work / fault, ignore_errors=True)
        run(args.tools / "spoil.py", args.case / "map", survey, fault, "--size", args.size)
    if fault != "offset":
        return folder, duskloc("map", "build", survey, folder)
    true_map = args.work / "map_none"
    shutil.copytree(true_map if true_map.exists() else make_map("none", args)[0], folder)
    return folder, duskloc("map", "add", survey, folder)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--tools", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--size", type=float, default=1.0)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=FAULTS)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    query, poses = args.case / "query", args.work / "poses.tum"
    header("Fault", "Median error", "Fine %", "Wrong", "Scale", "CPU seconds", "It says")
    for fault in args.faults:
        folder, seconds = make_map(fault, args)
        duskloc("localize", folder, query, "--out", poses, "--mode", "single")
        score = json.loads(run(args.tools / "score.py", query, poses, *["--align"] * (fault == "odometry"))[0])
        said = "<br>".join(finding.line for finding in Map.open(folder).runs[-1].findings)
        error, fine = "{median_cm} cm, {median_deg}°".format(**score), score.get("fine_covered", score["fine"])
        row(f"`{fault}`", error, fine, score["wrong"], score.get("scale", ""), f"{seconds:.0f}", said)


if __name__ == "__main__":
    main()
