"""Bags as a power cut, a tool or a copy leaves them."""

import gzip
import shutil
import sqlite3
from dataclasses import replace

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2

from duskloc.errors import DusklocError
from duskloc.sequences import bag_writer, open_sequence, write_bag
from duskloc.sequences.salvage import ros1
from duskloc.sequences.salvage.file import zstd
from duskloc.types import Frame
from recorded import CAMERA, FORMS, assert_same_views, tiny_survey

SURVEY = tiny_survey()


def large_survey(count):
    """58 KB an image: a bag of them has several chunks, and a database a tree of pages."""
    random, camera = np.random.default_rng(0), replace(CAMERA, width=160, height=120)
    return [
        replace(sample, frame=Frame(sample.stamp, random.integers(1, 256, (120, 160, 3), np.uint8), camera))
        for sample in tiny_survey(count)
    ]


def read(path):
    return list(open_sequence(path, truth=True))


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Writes samples in one of the storages, compressed or not, and gives the file."""

    def write(samples, storage, compression=""):
        bag = bag_writer.BagWriter(path := tmp_path / ("run.bag" if storage == "ros1" else "run"), storage)
        if compression and storage == "ros1":
            bag.writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        elif compression:
            bag.writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        with monkeypatch.context() as patch:
            patch.setattr(bag_writer, "BagWriter", lambda *_: bag)
            write_bag(path, samples)
        return next(path.glob("run*"), path)

    return write


@pytest.mark.parametrize("blank", [0, 10**6], ids=["cut", "blank end"])
@pytest.mark.parametrize(
    ("storage", "compression"),
    [("mcap", ""), ("mcap", "STORAGE"), ("mcap", "MESSAGE"), ("sqlite3", ""), ("ros1", ""), ("ros1", "LZ4")],
)
def test_all_that_reached_the_disk_is_read_and_the_file_is_named(record, caplog, storage, compression, blank):
    file = record(survey := large_survey(40), storage, compression)
    (file.parent / "metadata.yaml").unlink(missing_ok=True)
    file.write_bytes(left := file.read_bytes()[: file.stat().st_size * 2 // 3] + bytes(blank))
    samples = [sample for sample in read(file.parent) if sample.map_from_camera is not None]
    assert len(samples) >= 24 and caplog.text.count(f"{file.name} is damaged") == 1
    assert_same_views(samples[:-1], survey[: len(samples) - 1])
    assert file.read_bytes() == left and list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_what_follows_a_hole_is_read(record, caplog, storage):
    file = record(survey := large_survey(80), storage)
    data = bytearray(file.read_bytes())
    data[2**20 : 2**20 + 2**18] = bytes(2**18)
    file.write_bytes(data)
    assert_same_views(read(file)[-30:], survey[-30:])
    assert "damaged" in caplog.text


def test_what_is_still_in_the_write_ahead_log_is_read(record, tmp_path):
    file = record(SURVEY, "sqlite3")
    database = sqlite3.connect(file)
    later = database.execute("SELECT * FROM messages WHERE timestamp > ?", [SURVEY[1].stamp]).fetchall()
    database.executescript(f"DELETE FROM messages WHERE timestamp > {SURVEY[1].stamp}; VACUUM; PRAGMA journal_mode=WAL")
    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", later)
    database.commit()
    shutil.copytree(file.parent, tmp_path / "cut")
    database.close()
    assert_same_views(read(tmp_path / "cut"), SURVEY)


def test_a_split_bag_outlives_an_empty_part_and_names_a_missing_one(tmp_path, caplog):
    FORMS["split-mcap"](folder := tmp_path / "run", SURVEY)
    (folder / "run_11.mcap").touch()
    listed = "[run/run_8.mcap, run/run_9.mcap]"
    (folder / "metadata.yaml").write_text(f"rosbag2_bagfile_information: {{relative_file_paths: {listed}}}")
    assert_same_views(read(folder), SURVEY)
    assert "run_11.mcap is damaged" in caplog.text and "lacks run_8.mcap" in caplog.text


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("storage_identifier:", "storage_identifier: ''\n  was:"),
        lambda text: text.replace("offered_qos_profiles:", "offered_qos_profiles: ''\n      was:"),
        lambda text: text.replace("message_count: ", "message_count: 0 #"),
        lambda text: text.replace("run.", "renamed."),
        lambda text: text[:300],
        lambda _: "\0" * 100,
    ],
    ids=["storage", "qos", "counts", "paths", "cut", "blank"],
)
def test_the_storage_is_trusted_over_its_metadata(record, caplog, storage, edit):
    metadata = record(SURVEY, storage).with_name("metadata.yaml")
    metadata.write_text(edit(metadata.read_text()))
    assert_same_views(read(metadata.parent), SURVEY)
    assert not caplog.text


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("compression", ["FILE", "MESSAGE"])
def test_a_compressed_file_is_read_alone(record, tmp_path, storage, compression):
    file = record(SURVEY, storage, compression)
    assert_same_views(read(file.rename(tmp_path / file.name)), SURVEY)


def test_a_file_that_was_being_compressed_is_read_once(record):
    file = record(SURVEY, "mcap")
    file.with_name("run.mcap.zstd").write_bytes(zstd.compress(file.read_bytes())[:999])
    assert_same_views(read(file.parent), SURVEY)


def test_a_compressed_file_that_was_cut_short_gives_its_start(record, caplog):
    file = record(survey := large_survey(10), "ros1")
    (cut := file.with_name("cut.bag.gz")).write_bytes(gzip.compress(file.read_bytes(), 1)[:400_000])
    assert_same_views(read(cut), survey[:6])
    assert "cut.bag.gz cannot be decompressed to its end" in caplog.text


def test_two_recordings_in_one_folder_are_not_mixed(record):
    file = record(SURVEY, "ros1")
    shutil.copy(file.rename(file.with_name("day_0.bag")), file.with_name("night_0.bag"))
    with pytest.raises(DusklocError, match=r"several bags \(day_0\.bag, night_0\.bag\)"):
        read(file.parent)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_any_damage_gives_samples_or_a_refusal(record, storage):
    file, random, counts = record(SURVEY, storage), np.random.default_rng(0), set()
    whole = np.frombuffer(file.read_bytes(), np.uint8)
    for _ in range(40):
        data = whole[: random.integers(len(whole) * 1.5)].copy()
        data[random.integers(len(data), size=20)] = random.integers(256, size=20)
        file.write_bytes(data.tobytes())
        try:
            counts.add(len(read(file)))
        except DusklocError:
            counts.add(0)
    assert {0, 5} <= counts


def test_searching_real_bags_finds_what_their_index_lists(data):
    for file in (data / "bags").glob("*.bag"):
        with rosbag1.Reader(file) as reader:
            listed = sorted((each.id, time, bytes(content)) for each, time, content in reader.messages())
        assert sorted((number, time, load()) for number, time, load in ros1.scan(file, {})) == listed
