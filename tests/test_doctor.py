import shutil


def test_a_sound_installation_and_map_pass(cli, map_folder):
    lines = cli("doctor", map_folder).out.splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["ok", name] for name in ("python", "libraries", "inference", "cameras", "ros", "dds", "map")
    ]


def test_a_damaged_map_fails_and_the_file_is_named(cli, map_folder, tmp_path):
    copy = shutil.copytree(map_folder, tmp_path / "map")
    largest = max(copy.rglob("*.npy"), key=lambda file: file.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[-1] ^= 1
    largest.write_bytes(content)
    outcome = cli("doctor", copy, fails=True)
    assert outcome.error.endswith("failed: map") and largest.name in outcome.out


def test_every_check_runs_after_one_fails(cli, monkeypatch, tmp_path):
    (tmp_path / "rclpy.py").write_text("raise ImportError('built for another Python')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("ROS_DISTRO", "jazzy")
    monkeypatch.setenv("FASTDDS_DEFAULT_PROFILES_FILE", str(tmp_path / "missing.xml"))
    outcome = cli("doctor", fails=True)
    assert outcome.error.endswith("failed: ros, dds")
    assert "built for another Python" in outcome.out and "missing.xml" in outcome.out
