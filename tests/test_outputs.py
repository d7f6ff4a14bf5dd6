"""No command loses a file: not an input, not another program's, and not its own last result."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from duskloc.errors import DusklocError
from duskloc.files.outputs import Inputs, Output, is_poses, write_together
from duskloc.sequences import open_sequence, write_bag, write_tum
from duskloc.sequences.poses import tum_line
from recorded import tiny_survey, write_video

EARLIER = tum_line(1, np.eye(4))
SAMPLE_MAP = Path(__file__).parents[1] / "maps/format-1"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A map, recordings and other files in the current folder. The trajectories have the form of our own."""
    monkeypatch.chdir(tmp_path)
    samples = tiny_survey(2)
    shutil.copytree(SAMPLE_MAP, "map")
    write_tum(Path("night"), samples)
    write_bag(Path("bag"), samples)
    write_video(Path("run.avi"), samples)
    Path("report").mkdir()
    for name in ("slam.tum", "run.tum", "night/groundtruth.txt", "night/odometry.txt", "report/poses.tum"):
        Path(name).write_text("".join(tum_line(sample.stamp, sample.map_from_camera) for sample in samples))
    Path("symbolic.tum").symlink_to("slam.tum")
    os.link("slam.tum", "hard.tum")
    Path("other.tum").write_text("1.0 0 0 0 0 0 0 1\n")
    Path("annotated.tum").write_text(f"{EARLIER * 2000}# the lift\n{EARLIER * 2000}")
    Path("empty.yaml").touch()
    for name in ("site/report.html", "results/report.json"):
        Path(name).parent.mkdir()
        Path(name).write_text("{}")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        *(f"localize map night --source.trajectory slam.tum --out {name}.tum" for name in ("slam", "symbolic", "hard")),
        "localize map night --out night/groundtruth.txt",
        "localize map night --out bag/../night/odometry.txt",
        "localize map night --out night/camera.yaml",
        "localize map night --out bag/bag.mcap",
        "localize map night --out map/duskloc-map.json",
        "localize map night --out other.tum",
        "localize map night --out annotated.tum",
        "localize map night --out other.tum/poses.tum",
        "localize map night --config empty.yaml --out empty.yaml",
        "localize map run.avi --out run.tum",
        "evaluate map night --source.trajectory report/poses.tum --out report",
        "evaluate map night --out site",
        "evaluate map night --out results",
        "evaluate map night --out other.tum",
        "models keras --out bag/bag.mcap",
    ],
)
def test_an_input_or_a_foreign_file_is_left_alone(cli, desk, command):
    before = contents(desk)
    assert command.split()[-1] in cli(*command.split(), fails=True).error
    assert contents(desk) == before


def test_an_empty_file_of_the_map_is_left_alone(cli, desk, map_folder):
    (depths,) = shutil.copytree(map_folder, desk / "no-depth").glob("survey.depths-*.bin")
    assert "inputs" in cli("localize", "no-depth", "night", "--out", depths, fails=True).error
    assert not depths.read_bytes()


def test_enhance_leaves_an_original_alone_under_another_name(cli, desk):
    os.link(original := next(Path("night/rgb").iterdir()), "link.png")
    assert "originals" in cli("enhance", original, "link.png", "--overwrite", fails=True).error


@pytest.mark.parametrize(
    ("network", "name"),
    [("features", "dusknet.onnx"), ("features", "checkpoint.pt"), ("enhancer", "enhancer.onnx")],
)
def test_training_leaves_a_foreign_file_alone(cli, desk, network, name):
    pytest.importorskip("torch")
    Path(name).write_text("another program's")
    assert name in cli("train", network, "night/rgb", "--out", ".", "--steps", 1, fails=True).error
    assert Path(name).read_text() == "another program's"


def test_an_earlier_report_is_replaced_and_a_failed_run_leaves_it_whole(cli, desk, monkeypatch):
    for _ in range(2):
        cli("evaluate", "map", "night", "--out", "report")
    before = contents(desk / "report")
    assert len(before) == 3
    monkeypatch.setattr("duskloc.evaluate.plots.timeline", lambda *_: open_sequence("gone"))
    cli("evaluate", "map", "bag", "--out", "report", fails=True)
    assert contents(desk / "report") == before


def test_a_link_leads_to_the_new_output_and_a_hard_link_keeps_the_old(tmp_path):
    (file := tmp_path / "poses.tum").write_text(EARLIER)
    file.chmod(0o640)
    (tmp_path / "latest.tum").symlink_to(file)
    os.link(file, tmp_path / "backup.tum")
    Output(tmp_path / "latest.tum", is_poses, Inputs([None, tmp_path / "missing"])).write("new")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o640)
    assert (tmp_path / "backup.tum").read_text() == EARLIER and len(list(tmp_path.iterdir())) == 3


def test_a_file_that_appears_during_the_work_is_left_alone(tmp_path):
    output = Output(tmp_path / "poses.tum", is_poses)
    output.path.write_text("notes")
    with pytest.raises(DusklocError, match="not an earlier output"):
        output.write(EARLIER)
    assert contents(tmp_path) == {output.path: b"notes"}


def test_a_full_disk_is_named_and_replaces_nothing(tmp_path):
    (file := tmp_path / "poses.tum").write_text(EARLIER)
    (tmp_path / "full.tum").symlink_to("/dev/full")
    with pytest.raises(DusklocError, match=r"full\.tum: No space"):
        write_together({Output(path, is_poses): "new" for path in (file, tmp_path / "full.tum")})
    assert file.read_text() == EARLIER


def test_standard_output_takes_poses(capfd):
    Output(Path("/dev/stdout"), is_poses).write(EARLIER)
    assert capfd.readouterr().out == EARLIER


def test_a_name_that_the_terminal_cannot_show_is_escaped(desk):
    command = sys.executable, "-m", "duskloc", "enhance", "night/rgb", os.fsdecode(b"B\xfcro"), "--method", "gain"
    ended = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert ended.returncode == 0 and b"B\\udcfcro" in ended.stdout
