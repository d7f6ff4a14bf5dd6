"""The `duskloc` command.

Each command is the module of its name in this package, imported only when it is called. A module has one entry point:

    def configure(parser: ArgumentParser) -> None:
        parser.add_argument("map", type=Path)
        add_config_options(parser, "localize", "runtime")  # from `options`
        parser.set_defaults(run=run)  # or one `run` for each of its own subparsers

`run(args)` returns an exit status, or None for success. It imports what is heavy itself, so that `--help` is quick,
and raises `DusklocError` for what the user can mend.
"""

import io
import logging
import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

import duskloc
from duskloc.errors import DusklocError
from duskloc.process.startup import prepare_process

COMMANDS = {
    "demo": "Map a rendered building in the light, then find the way through it in the dark.",
    "map": "Build, extend, inspect or rebuild a map.",
    "localize": "Write the camera's pose for each frame of a recording.",
    "evaluate": "Localize a recording and write a report on it.",
    "enhance": "Brighten an image or a folder of images.",
    "models": "List, fetch and export networks.",
    "train": "Train the feature network or the enhancer.",
    "doctor": "Check the interpreter, libraries, devices, DDS and a map.",
}
FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141  # the last two are what a shell gives for those signals


class _Parser(ArgumentParser):
    """Takes no abbreviations, which a new parameter could make ambiguous, and reports misuse in one line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_abbrev": False, **options})

    def error(self, message: str) -> NoReturn:
        self.exit(MISUSED, f"duskloc: error: {message}; see `{self.prog} --help`\n")


def main(argv: Sequence[str] | None = None) -> int:
    prepare_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name or a × may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    argv = sys.argv[1:] if argv is None else argv
    log, notes = logging.getLogger("duskloc"), _Notes()
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        args = make_parser(argv[0] if argv else None).parse_args(argv or ["--help"])
        status = args.run(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as in `duskloc map info MAP | head -1`; Python flushes once more on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (DusklocError, OSError, MemoryError, ModuleNotFoundError) as error:
        log.error(" ".join(_explain(error).split()))
        return FAILED
    except KeyboardInterrupt:
        log.info("interrupted")
        return INTERRUPTED
    finally:
        log.removeHandler(notes)


def make_parser(command: str | None) -> ArgumentParser:
    """Lists every command, and knows the arguments of this one."""
    parser = _Parser(prog="duskloc", description=duskloc.__doc__)
    parser.add_argument("--version", action="version", version=_version() if command == "--version" else "")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name == command:
            import_module(f"duskloc.cli.{name}").configure(subparser)
    return parser


class _Notes(logging.Handler):
    """Prints to `sys.stderr` as it is at that moment, for a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print(f"duskloc: {level}{record.getMessage()}", file=sys.stderr)


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, ModuleNotFoundError):  # a robot's light install leaves out what the nodes do not need
        return f"this command needs the Python package {error.name}: run scripts/install, or `pip install .`"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _version() -> str:
    from importlib.metadata import version

    return f"duskloc {version('duskloc')}"
