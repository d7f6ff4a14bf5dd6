"""Tables as people and spreadsheets save them."""

import numpy as np
import pytest

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import BODY_FROM_OPTICAL, planar_pose
from duskloc.sequences import open_sequence
from duskloc.sequences.poses import read_trajectory
from duskloc.sequences.table import format_stamp, read_table
from duskloc.textfiles import MAX_TABLE_BYTES
from recorded import tiny_survey, write_images

CLEAN = "image,x,y,yaw\nview0.png,1.5,-2,0\nview1.png,0.25,3,1.570796327\n"


def survey(folder, text, mounting=(0, 0, 0, 0, 0, 0)):
    write_images(folder, tiny_survey(2))
    (folder / "survey.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(open_sequence(folder, SourceConfig(mounting=mounting), truth=True))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        CLEAN.upper(),
        CLEAN.replace(".png", ""),
        CLEAN.replace("-", "\u2212"),
        "Survey of floor 2, 2026\n\n" + CLEAN,
        "# " + CLEAN + "# the end\n",
        CLEAN.replace("\nview1", "\nimage,x,y,yaw\nview1"),
        "sep=;\nimage;x;y;yaw\nview0.png;1,5;-2;0\nview1.png;0,25;3;1,570796327",
        '"image","x","y","yaw"\n"view0.png","1,5","-2","0"\n".\\view1.png","0,25","3","1,570796327"',
        "Heading (deg),Note,Y [cm],X_mm,File name\n0,by the door,-200,1500,view0.png\n90.0,,300,250,view1.png",
        "image,x,y,yaw\n-,[cm],m,deg\nview0.png,150,-2,0\nview1.png,25,3,90.0",
        "image x (cm) y (m) yaw (°)\nview0.png 150 -2 0\nview1.png 25 3 90.0",
        "photo,x,y,yaw\nview0.png,1.5,-2,0\nview1.png,2.5e-1,+3,90",
    ],
)
def test_every_spelling_gives_the_same_survey(tmp_path, text):
    samples = survey(tmp_path, text)
    expected = np.array([planar_pose(1.5, -2, 0), planar_pose(0.25, 3, np.pi / 2)]) @ BODY_FROM_OPTICAL
    np.testing.assert_allclose([sample.map_from_camera for sample in samples], expected, atol=1e-8)
    assert all(sample.frame is not None for sample in samples)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1.570796327", "90.5"), "line 3: is yaw in degrees or radians"),
        (CLEAN.replace("1.5,", ","), "line 2: x is empty"),
        (CLEAN.replace("0.25", "n/a"), "line 3: x is 'n/a'"),
        (CLEAN.replace("0.25", "nan"), "line 3: x is 'nan'"),
        (CLEAN.replace("0.25", '"1,250"'), "line 3: '1,250' has a comma"),
        (CLEAN.replace("0.25", "0,25"), "line 3: 5 values under 4 names"),
        (CLEAN.replace("1.5,-2,0", "?,?,?"), "line 2: x is '\\?'"),
        ("x,y,yaw,image\n#DIV/0!,2,0,view0.png\n1,2,0,view1.png", "line 2: x is '#DIV/0!'"),
        (CLEAN.replace("yaw", "angle"), "needs the columns x, y, yaw"),
        (CLEAN.replace("yaw", "x"), "two columns"),
        (CLEAN.replace("x,", "x (furlongs),"), "unknown unit of length 'furlongs'"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        ("", "no rows"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(DusklocError, match=f"survey.csv.*{message}"):
        survey(tmp_path, text)


def test_poses_of_the_base_need_the_mounting(tmp_path):
    with pytest.raises(DusklocError, match=r"--source\.mounting"):
        survey(tmp_path, CLEAN, mounting=None)


def test_a_mounting_with_positive_pitch_looks_down(tmp_path):
    pose = survey(tmp_path, CLEAN, mounting=(0.3, 0, 1, 0, 0.5, 0))[0].map_from_camera
    np.testing.assert_allclose(pose[:3, 2:], [[np.cos(0.5), 1.8], [0, -2], [-np.sin(0.5), 1]], atol=1e-12)


def test_stamps_are_exact_in_every_unit(tmp_path):
    stamps = np.random.default_rng(0).integers(10**18, 2 * 10**18, 50).tolist()
    (file := tmp_path / "stamps.txt").write_text(
        "".join(f"{format_stamp(t)} {t // 10**6}.{t % 10**6:06d} {t // 1000}.{t % 1000:03d} {t}\n" for t in stamps)
    )
    assert [read_table(file).stamps(column) for column in range(4)] == [stamps] * 4


def test_a_trajectory_follows_its_header_and_is_sorted(tmp_path):
    (file := tmp_path / "poses.txt").write_text("# time x y z qw qx qy qz\n2 5 0 0 1 0 0 0\n1 4 0 0 1 0 0 0\n")
    np.testing.assert_allclose(read_trajectory(file)[0].poses, [planar_pose(4, 0, 0), planar_pose(5, 0, 0)])


@pytest.mark.parametrize(
    ("line", "message"),
    [("2 0 0 0 0 0 0 0", "quaternion's length is 0"), ("2 0 0 0 0 0", "6 values"), ("-2 0 0 0 0 0 0 1", "range")],
)
def test_a_bad_line_of_a_trajectory_is_named(tmp_path, line, message):
    (file := tmp_path / "poses.txt").write_text(f"1 0 0 0 0 0 0 1\n{line}\n")
    with pytest.raises(DusklocError, match=f"line 2: .*{message}"):
        read_trajectory(file)


def test_a_huge_table_is_refused_unread(tmp_path):
    with (tmp_path / "rgb.txt").open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(DusklocError, match="limit of 128 MB"):
        open_sequence(tmp_path)


def test_any_damage_gives_a_survey_or_a_refusal(tmp_path):
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(300):
        text = list(CLEAN)
        for place in random.integers(len(text), size=3):
            text[place] = random.choice([*',;. \t\n"#-e9\0', ""])
        try:
            outcomes.add(bool(survey(tmp_path, "".join(text))))
        except DusklocError:
            outcomes.add(False)
    assert outcomes == {True, False}
