"""Tables as people and spreadsheets save them."""

import tracemalloc

import numpy as np
import pytest

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.files.textfiles import MAX_TABLE_BYTES
from duskloc.geometry import BODY_FROM_OPTICAL, planar_pose
from duskloc.sequences import open_sequence
from duskloc.sequences.poses import mounting_values, read_trajectory
from duskloc.sequences.table import format_stamp, read_table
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
        "image\troom\tx\ty\tyaw\tmy notes\nview0.png\tlab 2\t1.5\t-2\t0\t\nview1.png\tlab 2\t0.25\t3\t90\tbay 4 or 5",
        "image,note,x,y,yaw\nview0.png,at 1 m; 2,1.5,-2,0\nview1.png,1 m by 2 m by 3 m by 4 m,0.25,3,90",
        "image,x in millimetres,y_centimeters,yaw°\nview0.png,1500,-200,0\nview1.png,250,300,90.0",
        'image,note,x,y,yaw\nview0.png,"the ""red""\n\ndoor",1.5,-2,0\nview1.png,5" pipe,0.25,3,90',
        CLEAN + "Total,1.75,1,1.570796327\n",
        CLEAN.replace("\nview1", "\nSubtotal:,1.5,-2,0\nview1"),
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
        ("# headings in degrees\n" + CLEAN, "speaks of deg, but yaw has no unit"),
        ("image,x,y,yaw,pitch\nview0.png,1,2,0,0.1", "pitch but no roll"),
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
    assert [list(read_table(file).stamps(column)) for column in range(4)] == [stamps] * 4


def test_a_trajectory_follows_its_header_and_is_sorted(tmp_path):
    (file := tmp_path / "poses.txt").write_text("# time x y z qw qx qy qz\n2 5 0 0 1 0 0 0\n1 4 0 0 1 0 0 0\n")
    np.testing.assert_allclose(read_trajectory(file)[0].poses, [planar_pose(4, 0, 0), planar_pose(5, 0, 0)])


@pytest.mark.parametrize(
    "header",
    [
        "",
        "My trajectory",
        "# ground truth trajectory\n# file: 'run.bag'",
        "# the pose of the camera in the map",
        "# camera 30 cm up; lengths in m; saved dd/mm/yy hh:mm",
        "# columns: timestamp, tx, ty, tz, qx, qy, qz, qw",
        "#time,x,y,z,qx,qy,qz,qw\n# made on Monday",
        "# timestamp tx ty tz qx qy qz qw (camera to world)",
        "# timestamp tx ty tz qx qy qz qw  Büro 3. Stock",
    ],
)
@pytest.mark.parametrize(
    "row", ["1.5 4 0 0 0 0 0 1", "1.5\t4 0 0\t0 0 0 1", "1,5 4,0 0 0 0 0 0 1", "1.5,4,0,0,0,0,0,1"]
)
def test_titles_and_remarks_are_not_headers(tmp_path, header, row):
    (file := tmp_path / "poses.txt").write_text(f"{header}\n{row}\n")
    trajectory, _ = read_trajectory(file)
    np.testing.assert_allclose(trajectory.at(1_500_000_000), planar_pose(4, 0, 0))


@pytest.mark.parametrize(
    "header",
    [
        "zeit ost nord hoch w i j k",
        "# zeit ost nord hoch w i j k",
        "#t,east,north,up,q0,q1,q2,q3",
        "# time[ms] a[mm] b[mm] c[mm] qx qy qz qw",
        "# the columns are t x y z qw qx qy qz",
        "# time position quaternion(wxyz)",
        "# time pos(3) quat(wxyz)",
        "# t x y z [mm] qx qy qz qw",
        "# t x y z qx qy qz qw (mm)",
        "# t x y z qx qy qz qw, positions in mm",
        "# units: cm",
        "# stamps are in ms.\n# t x y z qx qy qz qw",
        "# t x y z qx qy qz qw\n# positions in millimetres",
        "t x y z qx qy qz qw\ns µm µm µm - - - -",
        "t x y z qx qy qz qw\ns furlongs furlongs furlongs - - - -",
    ],
)
@pytest.mark.parametrize("separator", " \t,")
def test_a_header_that_is_not_understood_is_never_dropped(tmp_path, header, separator):
    (file := tmp_path / "poses.txt").write_text(f"{header}\n" + "1 4 0 0 1 0 0 0\n".replace(" ", separator))
    with pytest.raises(DusklocError, match=r"poses\.txt"):
        read_trajectory(file)


def test_a_mounting_keeps_its_header_and_units(tmp_path):
    (tmp_path / "mounting.txt").write_text("# forward left up roll pitch yaw\n30 0 100 0 5 0\n")
    with pytest.raises(DusklocError, match="its header has forward"):
        survey(tmp_path, CLEAN, mounting=None)
    (tmp_path / "mounting.txt").write_text("# x y z roll pitch yaw\n# cm cm cm deg deg deg\n30 0 100 0 5 0\n")
    mounting = survey(tmp_path, CLEAN, mounting=None)[0].base_from_camera
    np.testing.assert_allclose(mounting_values(mounting), (0.3, 0, 1, 0, np.radians(5), 0), atol=1e-9)


@pytest.mark.parametrize("last", ["Total", "Summe"])
def test_a_total_does_not_renumber_stamps(tmp_path, last):
    names = [f"{1_700_000_000 + n}.5.png" for n in range(3)]
    for name, written in zip(names, write_images(tmp_path, tiny_survey(3)), strict=True):
        (tmp_path / written).rename(tmp_path / name)
    (tmp_path / "survey.csv").write_text("image,x\n" + "".join(f"{name},1\n" for name in [*names, last]))
    assert [format_stamp(sample.stamp) for sample in open_sequence(tmp_path)] == [f"{n[:-4]}00000000" for n in names]


def test_one_huge_stamp_does_not_change_the_unit_of_the_rest(tmp_path):
    (file := tmp_path / "stamps.txt").write_text("1700000000 a\n1700000001 b\n170000000200 c\n")
    with pytest.raises(DusklocError, match="line 3: the stamp 170000000200 is out of range"):
        read_table(file).stamps(0)


def test_stamps_that_a_spreadsheet_has_rounded_are_refused(tmp_path):
    (file := tmp_path / "poses.txt").write_text("".join(f"1.70E+09 {x} 0 0 0 0 0 1\n" for x in range(4)))
    with pytest.raises(DusklocError, match="were they rounded"):
        read_trajectory(file)


def test_a_trajectory_takes_little_more_memory_than_its_file(tmp_path):
    line = "{}.123456 1.234567 -2.345678 0.912345 0.000000 0.000000 0.707107 0.707107\n"
    (file := tmp_path / "poses.txt").write_text("".join(line.format(1_700_000_000 + n) for n in range(10_000)))
    tracemalloc.start()
    read_trajectory(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * file.stat().st_size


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
