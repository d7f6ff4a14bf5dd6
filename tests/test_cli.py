"""The frame that every command shares: help, errors, progress and the order of settings."""

import os
import pty
import runpy
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

import pytest

from duskloc import Config, DusklocError, load_config
from duskloc.cli import COMMANDS, make_parser
from duskloc.cli.options import add_config_options, resolve_config
from duskloc.config.section import parameters

ROOT = Path(__file__).parents[1]


def resolve(*flags: object, stored: Config | None = None) -> Config:
    parser = ArgumentParser()
    add_config_options(parser)
    return resolve_config(parser.parse_args([str(flag) for flag in flags]), stored)


def test_help_imports_nothing_heavy() -> None:
    script = "import sys; from duskloc.cli import make_parser; make_parser('--help').format_help(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "duskloc.cli" in modules and not {"numpy", "pydantic", "rich", "cv2", "yaml"} & set(modules)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_is_in_the_manual(cli: Callable, command: str) -> None:
    assert command in cli().out and f"usage: duskloc {command}" in cli(command, "--help").out
    assert f"duskloc {command}" in (ROOT / "docs/cli.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("locate", "invalid choice"),
        ("map build only", "required: MAP"),
        ("map build a b --thread 2", "unrecognized"),
        ("map build a b --threads 0", "runtime.threads"),
        ("map build a b --mapping.keyframe-distance nan", "mapping.keyframe_distance"),
        ("map build a b --config missing.yaml", "missing.yaml: No such file"),
        ("map build a b --config .", "Is a directory"),
        ("map info nowhere", "no map folder nowhere"),
    ],
)
def test_a_mistake_is_one_line(cli: Callable, arguments: str, message: str) -> None:
    outcome = cli(*arguments.split(), fails=True)
    assert message in outcome.error and outcome.err.count("\n") == 1 and not outcome.out


def test_the_exit_status_reaches_the_shell() -> None:
    ended = subprocess.run([sys.executable, "-m", "duskloc", "map", "info", "nowhere"], capture_output=True, text=True)
    assert ended.returncode == 1 and ended.stderr.count("\n") == 1


def test_flags_override_the_file_which_overrides_the_map(tmp_path: Path) -> None:
    stored = load_config("paper", {"localize": {"candidates": 3, "planar": True}, "features": {"keypoints": 300}})
    (tmp_path / "mine.yaml").write_text(
        "localize:\n  candidates: 4\nfeatures: {keypoints: 400, mask: a.png}\nruntime:\n"
    )
    flags = ["--config", tmp_path / "mine.yaml", "--features.keypoints", 500, "--features.mask", "none"]
    config = resolve(*flags, "--mode", "single", stored=stored)
    assert (config.localize.method, config.localize.planar, config.localize.candidates) == ("vlmsf", True, 4)
    assert (config.features.keypoints, config.features.mask, config.localize.mode) == (500, None, "single")
    assert not resolve("--no-localize.planar", stored=stored).localize.planar


def test_a_list_takes_negative_numbers_and_an_optional_switch_takes_no_value() -> None:
    source = resolve("--source.mounting", 0.1, -0.2, 1, 0, 0, 0, "--source.rectified").source
    assert source.mounting == (0.1, -0.2, 1, 0, 0, 0) and source.rectified is True


def test_a_preset_takes_the_place_of_the_maps_settings() -> None:
    assert resolve(stored=load_config("paper")) == load_config("paper")
    assert resolve("--preset", "default", stored=load_config("paper")) == Config()


@pytest.mark.parametrize(
    "content",
    [b"\xef\xbb\xbflocalize:\r\n  candidates: 4\r\n", b"---\n# mine\nlocalize: {candidates: '4'}"],
)
def test_settings_as_other_editors_save_them(tmp_path: Path, content: bytes) -> None:
    (tmp_path / "mine.yaml").write_bytes(content)
    assert resolve("--config", tmp_path / "mine.yaml").localize.candidates == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"localize: {candidate: 4}", "localize.candidate"),
        (b"enhance: {method: off}", "'none'"),
        (b"- 1", "sections"),
        (b"localize:\n\tplanar: true", "line 2"),
        (b"\xff\x00\x01", "not UTF-8"),
        (b"source: {calibration: 2024-13-45}", "not valid YAML"),
        (b"localize: {planar: true}\nlocalize: {candidates: 4}", "duplicate key"),
    ],
)
def test_a_bad_settings_file_is_explained(tmp_path: Path, content: bytes, message: str) -> None:
    (tmp_path / "mine.yaml").write_bytes(content)
    with pytest.raises(DusklocError, match=message):
        resolve("--config", tmp_path / "mine.yaml")


def test_every_parameter_has_a_flag_and_a_description(capsys: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(SystemExit):
        make_parser("map").parse_args(["map", "build", "--help"])
    shown = capsys.readouterr().out
    for name, field in parameters(Config):
        assert field.description and f"--{name.replace('_', '-')}" in shown


def test_the_parameter_reference_is_current() -> None:
    generator = runpy.run_path(str(ROOT / "docs/parameters.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run `python docs/parameters.py`"


def test_bars_show_on_a_terminal_and_give_the_cursor_back() -> None:
    script = (
        "from duskloc.process.progress import track; print([list(track('ab', 'Inner')) for _ in track('xy', 'Outer')])"
    )
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=theirs, env=environment
    ) as child:
        assert child.stdout.read() == b"[['a', 'b'], ['a', 'b']]\n"
    os.close(theirs)
    shown = os.read(ours, 2**16)
    os.close(ours)
    assert b"Outer" in shown and shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")
