"""Map building and the other commands, each in a process of its own."""

from collections.abc import Iterator
from pathlib import Path

from duskloc.sequences import open_sequence
from timing.bench import SIZES, TRACKED_FRAMES, Bench
from timing.measure import run_cli, table


def build(bench: Bench) -> Iterator[str]:
    headings = "Map", "Keyframes", "Keyframes a CPU second", "Reference", "Ratio", "CLI, all cores: s", "Peak MB"
    yield table("Map building", (*headings, "KB a keyframe"), _build_rows(bench))


def _build_rows(bench: Bench) -> Iterator[tuple]:
    for scene, survey in bench.surveys.items():
        built = bench.built(scene)
        count, against = len(built.map), ("", "")
        if bench.reference and scene != "large":
            theirs = len(open_sequence(survey)) / bench.reference_on(scene)[1]  # it keeps every image
            against = theirs, f"{count / built.cpu_seconds / theirs:.1f}×"
        usage = run_cli("map", "build", survey, bench.work / f"map-{scene}-cli")
        kilobytes = bytes_in(built.map.folder) / count / 1000
        yield scene, count, count / built.cpu_seconds, *against, usage.seconds, usage.peak_mb, kilobytes


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def cli(bench: Bench) -> Iterator[str]:
    headings = "Map", "Input", "Start to first pose, s", "From cold, ms", "Tracking, ms", "Peak MB"
    yield table("`duskloc localize` on a bag of JPEG images, one core", headings, _localize_rows(bench))
    yield table("Other commands", ("Command", "Seconds", "Peak MB"), _other_rows(bench))


def _localize_rows(bench: Bench) -> Iterator[tuple]:
    """A frame's time is what a longer bag adds to a bag of one frame, so it includes reading and decoding."""
    for size in SIZES:
        for scene in "small", "large":
            command = "localize", "--out", bench.work / "poses.tum", "--threads", 1, bench.built(scene).map.folder
            first = run_cli(*command, bench.bag(size, 1))
            assert (bench.work / "poses.tum").read_text(), "the first frame has no pose"
            runs = [run_cli(*command, bench.bag(size), "--mode", m) for m in ("single", "track")]
            each = (1000 * (run.cpu_seconds - first.cpu_seconds) / (TRACKED_FRAMES - 1) for run in runs)
            yield scene, size, first.seconds, *each, max(run.peak_mb for run in runs)


def _other_rows(bench: Bench) -> Iterator[tuple]:
    small, work, drive = bench.built("small").map, bench.work, bench.bag("640×480")
    images = bench.surveys["small"] / "rgb"
    commands = {
        "`--help`": ["--help"],
        f"`evaluate`, {TRACKED_FRAMES} frames": ["evaluate", small.folder, drive, "--out", work / "report"],
        "`map info`, small map": ["map", "info", small.folder],
        f"`enhance --method nealmf`, {len(small)} images": ["enhance", images, work / "enhanced", "--method", "nealmf"],
        "`demo`": ["demo", "--out", work / "demo"],
    }
    for name, arguments in commands.items():
        usage = run_cli(*arguments)
        yield name, usage.seconds, usage.peak_mb
