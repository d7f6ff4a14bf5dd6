"""`duskloc demo`, on a shorter drive than its default."""

import cv2
import numpy as np

SHORT = ("--rooms", 1, "--frames", 16, "--threads", 1)


def test_the_demo_localizes_and_leaves_a_drive_to_replay(cli, tmp_path):
    cli("demo", "--out", tmp_path, "--rooms", 1, "--frames", 1, "--threads", 1, "--light", "lit", "--seed", 1)
    (tmp_path / "drive" / "notes.txt").write_text("mine")
    first = set((tmp_path / "map").iterdir())
    printed = cli("demo", "--out", tmp_path, *SHORT).out  # the second run replaces the first
    lines = {line[:21].strip(): line[21:] for line in printed.splitlines()}
    assert lines["frames with a pose"] == "16 of 16" and lines["wrong poses"] == "0"
    assert float(lines["median error"].split()[0]) < 4

    assert (tmp_path / "drive" / "notes.txt").exists() and not all(path.exists() for path in first)

    picture = cv2.imread(str(tmp_path / "demo.png"))[100:300]
    assert picture[:, 50:350].mean() < 30 and picture[:, 500:750].mean() > 60  # dark, then brightened
    assert (picture[:, 500:750].astype(int) @ (-1, 1, 0) > 80).sum() > 100  # the inliers, in green

    cli("localize", tmp_path / "map", tmp_path / "drive", "--out", tmp_path / "again.tum")
    assert np.allclose(np.loadtxt(tmp_path / "again.tum"), np.loadtxt(tmp_path / "poses.tum"), rtol=0, atol=1e-4)


def test_the_demo_leaves_other_folders_alone(cli, tmp_path):
    (tmp_path / "drive").mkdir()
    (tmp_path / "drive" / "notes.txt").write_text("mine")
    assert "holds other files" in cli("demo", "--out", tmp_path, *SHORT, fails=True).error
    assert [path.name for path in tmp_path.rglob("*")] == ["drive", "notes.txt"]
