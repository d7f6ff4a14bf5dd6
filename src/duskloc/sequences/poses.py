"""Poses in tables: which columns hold them, in what units, and whose they are."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import BODY_FROM_OPTICAL, Pose, invert, make_pose, pose_from_tum, tum_from_pose
from duskloc.sequences.table import Table, format_stamp, read_table
from duskloc.transforms import Trajectory

STAMP_NAMES = ("timestamp", "stamp", "time", "t", "timestamps")
MOUNTING_FILE = "mounting.txt"
TUM_HEADER = "# timestamp tx ty tz qx qy qz qw\n"
_POSITION_PREFIXES = ("", "t", "p", "pos", "position", "prsr")  # `p_RS_R_x` is EuRoC's
_QUATERNION_PREFIXES = ("q", "quat", "orientation", "qrs")
_ANGLE_NAMES = (("roll",), ("pitch",), ("yaw", "theta", "heading"))
_METRES = {"": 1, "m": 1, "cm": 0.01, "mm": 0.001, "km": 1000, "ft": 0.3048, "in": 0.0254}


def tum_line(stamp: int, pose: Pose) -> str:
    return f"{format_stamp(stamp)} {' '.join(f'{value:.9f}' for value in tum_from_pose(pose))}\n"


def read_trajectory(path: Path, mounting: Pose | None = None, poses_of: str = "camera") -> tuple[Trajectory, Pose]:
    """Stamped poses as the file has them, and the pose of the camera in the frame that they describe."""
    table = _with_header(read_table(path), TUM_HEADER)
    values, body_from_camera = read_poses(table, mounting, poses_of)
    column = table.find(*STAMP_NAMES)
    if column is None:
        raise DusklocError(f"{path} has no column named timestamp; its header has {', '.join(table.layout.header)}")
    stamps = np.frombuffer(table.stamps(column), np.int64)
    repeats = np.flatnonzero(np.diff(stamps) == 0)
    clashes = repeats[(values[repeats] != values[repeats + 1]).any(axis=1)]
    if len(clashes) > len(stamps) / 4:
        raise table.error(clashes[0] + 1, f"{len(clashes)} poses have the stamp of the one before; were they rounded?")
    return Trajectory.packed(stamps, values), body_from_camera


def read_poses(table: Table, mounting: Pose | None, poses_of: str) -> tuple[np.ndarray, Pose]:
    """The table's poses as (N, 7) TUM values, and the pose of the camera in the frame that they describe."""
    values, is_planar = _poses(table)
    if not is_planar and poses_of == "camera":
        if table.find("pitch") is not None and table.find("roll", *(f"{q}w" for q in _QUATERNION_PREFIXES)) is None:
            raise DusklocError(
                f"{table.path} has pitch but no roll, which an optical frame's pose needs; "
                "for poses of the base, give --source.poses-of base"
            )
        return values, np.eye(4)
    if mounting is None:
        raise DusklocError(
            f"{table.path} holds poses of the base, so the camera's mounting is needed: "
            f"give --source.mounting X Y Z ROLL PITCH YAW, or those six numbers in {MOUNTING_FILE} beside it"
        )
    return values, mounting


def has_poses(table: Table) -> bool:
    return any(column is not None for column in _position_columns(table))


def find_mounting(folder: Path, config: SourceConfig) -> Pose | None:
    """`base_from_camera`, from the settings or else from the folder."""
    if config.mounting is not None:
        return mounting_pose(config.mounting)
    if not (folder / MOUNTING_FILE).is_file():
        return None
    table = _with_header(read_table(folder / MOUNTING_FILE), "x y z roll pitch yaw")
    values, _ = _poses(table)
    if len(values) != 1 or table.find("pitch") is None:
        raise DusklocError(f"{table.path} must hold one row: x y z roll pitch yaw")
    return pose_from_tum(values[0]) @ BODY_FROM_OPTICAL


def mounting_pose(values: tuple[float, ...]) -> Pose:
    """`base_from_camera` of x y z roll pitch yaw, which place the camera's body axes as a URDF does."""
    return make_pose(Rotation.from_euler("xyz", values[3:]).as_matrix(), values[:3]) @ BODY_FROM_OPTICAL


def mounting_values(base_from_camera: Pose) -> tuple[float, ...]:
    """The inverse of `mounting_pose`."""
    base_from_body = base_from_camera @ invert(BODY_FROM_OPTICAL)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a camera that looks straight up has many equally right angles
        angles = Rotation.from_matrix(base_from_body[:3, :3]).as_euler("xyz")
    return (*base_from_body[:3, 3].tolist(), *angles.tolist())


def write_mounting(path: Path, base_from_camera: Pose) -> None:
    values = " ".join(f"{value:.9f}" for value in mounting_values(base_from_camera))
    path.write_text(f"# x y z roll pitch yaw\n{values}\n")


def metres_in(table: Table, column: int) -> float:
    """What one unit of a column of lengths is."""
    if table.unit(column) not in _METRES:
        raise DusklocError(f"{table.path}: unknown unit of length {table.unit(column)!r}; use m, cm or mm")
    return _METRES[table.unit(column)]


def _with_header(table: Table, usual: str) -> Table:
    """Only a table with no header at all has the usual columns."""
    return (
        table if table.layout.header else replace(table, layout=replace(table.layout, names=usual.strip("#").split()))
    )


def _position_columns(table: Table) -> list[int | None]:
    return [table.find(*(prefix + axis for prefix in _POSITION_PREFIXES)) for axis in "xyz"]


def _poses(table: Table) -> tuple[np.ndarray, bool]:
    """(N, 7) TUM values, and whether they are only x, y and yaw."""
    position = _position_columns(table)
    quaternion = [table.find(*(prefix + axis for prefix in _QUATERNION_PREFIXES)) for axis in "xyzw"]
    is_full = None not in position + quaternion
    rotation = quaternion if is_full else [table.find(*names) for names in _ANGLE_NAMES]
    if None in (*position[:2], rotation[-1]):
        raise DusklocError(
            f"{table.path} needs the columns x, y, yaw or x, y, z, qx, qy, qz, qw; "
            f"its header has {', '.join(table.layout.header) or 'no names'}"
        )
    columns = {place: column for place, column in enumerate(position + rotation) if column is not None}
    # Between spaces a missing value shifts the rest, as does a heading of two words.
    values = table.numbers(list(columns.values()), whole_rows=table.layout.separator == " " or not table.layout.header)
    used = [column for place, column in enumerate(columns.values()) if values[:, place].any()]
    table.require_unit([c for c in used if c in position], {"um", *_METRES} - {"", "m"}, columns.values())
    if not is_full:
        given, values = values, np.zeros((len(values), 7))
        values[:, list(columns)] = given
        values[:, 3:] = Rotation.from_euler("xyz", _radians(table, values[:, 3:6], rotation)).as_quat()
    values[:, :3] *= [1 if column is None else metres_in(table, column) for column in position]
    lengths = np.sqrt(np.einsum("ij,ij->i", values[:, 3:], values[:, 3:]))
    if (bad := np.abs(lengths - 1) > 0.02).any():
        raise table.error(int(bad.argmax()), f"the quaternion's length is {lengths[bad][0]:.3g}, not 1")
    return values, not is_full and rotation[1] is None


def _radians(table: Table, angles: np.ndarray, columns: list[int | None]) -> np.ndarray:
    """(N, 3). Angles with no unit are radians, unless they are whole numbers beyond one turn."""
    beyond_a_turn = np.abs(angles) > 2 * np.pi + 0.01
    assumed = "deg" if beyond_a_turn.any() and not (angles % 1).any() else ""
    given = {column: angles[:, axis].any() for axis, column in enumerate(columns) if column is not None}
    table.require_unit([column for column in given if given[column] and not assumed], {"deg"}, given)
    for axis, column in enumerate(columns):
        if column is None or (unit := table.unit(column) or assumed) == "rad":
            continue
        if unit.startswith("deg"):
            angles[:, axis] = np.radians(angles[:, axis])
        elif unit or beyond_a_turn.any():
            name, row = table.layout.names[column], int(beyond_a_turn.any(axis=1).argmax())
            raise table.error(row, f"is {name} in degrees or radians? Name the column {name}_deg or {name}_rad")
    return angles
