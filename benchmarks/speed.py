"""Times duskloc through Python, the CLI and the nodes, and prints the tables of docs/performance.md.

Run it on an idle machine. Without sections it runs all but the long ones, which are `paper` and `scale`.
"""

import argparse
import os
import platform
import re
import tempfile
import time
from pathlib import Path

from duskloc.process.runtime import limit_threads
from timing import commands, frames, large, nodes
from timing.bench import Bench

SECTIONS = {
    "build": commands.build,
    "frame": frames.frame,
    "stages": frames.stages,
    "cli": commands.cli,
    "nodes": nodes.nodes,
    "paper": large.paper,
    "scale": large.scale,
}
LONG = ("paper", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"Of {', '.join(SECTIONS)}.")
    parser.add_argument("--reference", action="store_true", help="Time the pipeline in `reference/` beside ours.")
    parser.add_argument(
        "--recording",
        nargs=2,
        type=Path,
        metavar=("SURVEY", "QUERY"),
        help="Two TUM folders with truth, to time in `build` and `frame` beside the rendered building.",
    )
    parser.add_argument("--keyframes", type=int, default=2000, help="Of `paper`'s map and `scale`'s smaller one.")
    parser.add_argument("--page", type=Path, metavar="FILE", help="Also replace the tables in this Markdown page.")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}; choose from {', '.join(SECTIONS)}")
    limit_threads(1)
    print(f"{_processor()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), args.reference, args.recording, args.keyframes)
        began = time.monotonic()
        for name in args.sections or [name for name in SECTIONS if name not in LONG]:
            for table in SECTIONS[name](bench):
                print(f"\n{table}", end="", flush=True)
                if args.page:
                    _put_in_page(table, args.page)
        print(f"\nThe run took {time.monotonic() - began:.0f} s.")


def _put_in_page(table: str, page: Path) -> None:
    """In place of the table under the same heading, or else at the end."""
    heading = table.partition("\n")[0]
    text, found = re.subn(rf"{re.escape(heading)}\n+(\|.*\n)*\n?", lambda _: f"{table}\n", page.read_text())
    page.write_text((text if found else f"{text}\n{table}").rstrip() + "\n")


def _processor() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()


if __name__ == "__main__":
    main()
