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
_METRES = {"": 1, "m": 1, "metres": 1, "meters": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}


def tum_line(stamp: int, pose: Pose) -> str:
    return f"{format_stamp(stamp)} {' '.join(f'{value:.9f}' for value in tum_from_pose(pose))}\n"


def read_trajectory(path: Path, mounting: Pose | None = None, poses_of: str = "camera") -> tuple[Trajectory, Pose]:
    """Stamped poses as the file has them, and the pose of the camera in the frame that they describe."""
    table = read_table(path)
    if _position_columns(table)[0] is None:
        table = _assume_columns(table, TUM_HEADER)
    poses, body_from_camera = read_poses(table, mounting, poses_of)
    column = table.find(*STAMP_NAMES)
    if column is None:
        raise DusklocError(f"{path} has no column named timestamp")
    stamps, rows = np.unique(table.stamps(column), return_index=True)
    return Trajectory(stamps.tolist(), list(poses[rows])), body_from_camera


def read_poses(table: Table, mounting: Pose | None, poses_of: str) -> tuple[Pose, Pose]:
    """(N, 4, 4) poses as the table has them, and the pose of the camera in the frame that they describe."""
    poses, is_planar = _poses(table)
    if not is_planar and poses_of == "camera":
        return poses, np.eye(4)
    if mounting is None:
        raise DusklocError(
            f"{table.path} holds poses of the base, so the camera's mounting is needed: "
            f"give --source.mounting X Y Z ROLL PITCH YAW, or those six numbers in {MOUNTING_FILE} beside it"
        )
    return poses, mounting


def has_poses(table: Table) -> bool:
    return any(column is not None for column in _position_columns(table))


def find_mounting(folder: Path, config: SourceConfig) -> Pose | None:
    """`base_from_camera`, from the settings or else from the folder."""
    if config.mounting is not None:
        return mounting_pose(config.mounting)
    if not (folder / MOUNTING_FILE).is_file():
        return None
    table = read_table(folder / MOUNTING_FILE)
    if not has_poses(table):
        table = _assume_columns(table, "x y z roll pitch yaw")
    if len(table.rows) != 1 or table.find("pitch") is None:
        raise DusklocError(f"{table.path} must hold one row: x y z roll pitch yaw")
    return _poses(table)[0][0] @ BODY_FROM_OPTICAL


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


def _assume_columns(table: Table, header: str) -> Table:
    names = header.lstrip("#").split()
    for index, row in enumerate(table.rows):
        if len(row) != len(names):
            raise table.error(index, f"{len(row)} values, but with no header a row must be: {' '.join(names)}")
    return replace(table, names=names, units=[])


def _position_columns(table: Table) -> list[int | None]:
    return [table.find(*(prefix + axis for prefix in _POSITION_PREFIXES)) for axis in "xyz"]


def _poses(table: Table) -> tuple[Pose, bool]:
    """(N, 4, 4) poses, and whether they are only x, y and yaw."""
    x, y, z = _position_columns(table)
    quaternion = [table.find(*(prefix + axis for prefix in _QUATERNION_PREFIXES)) for axis in "xyzw"]
    is_full = z is not None and None not in quaternion
    roll, pitch, yaw = (None, None, None) if is_full else (table.find(*names) for names in _ANGLE_NAMES)
    if x is None or y is None or not (is_full or yaw is not None):
        raise DusklocError(
            f"{table.path} needs the columns x, y, yaw or x, y, z, qx, qy, qz, qw; "
            f"its header has {', '.join(table.names) or 'no names'}"
        )
    for index, row in enumerate(table.rows):
        if len(row) > len(table.names) and table.names[-1]:
            raise table.error(index, f"{len(row)} values under {len(table.names)} names; is a comma a decimal mark?")
    positions = np.column_stack([_lengths(table, column) for column in (x, y, z)])
    if not is_full:
        angles = _angles(table, [roll, pitch, yaw])
        return make_pose(Rotation.from_euler("xyz", angles).as_matrix(), positions), pitch is None
    quaternions = np.column_stack([table.numbers(column) for column in quaternion if column is not None])
    lengths = np.linalg.norm(quaternions, axis=1)
    if (bad := np.abs(lengths - 1) > 0.02).any():
        raise table.error(int(bad.argmax()), f"the quaternion's length is {lengths[bad][0]:.3g}, not 1")
    return pose_from_tum(np.hstack([positions, quaternions])), False


def _lengths(table: Table, column: int | None) -> np.ndarray:
    if column is None:
        return np.zeros(len(table.rows))
    if table.unit(column) not in _METRES:
        raise DusklocError(f"{table.path}: unknown unit of length {table.unit(column)!r}; use m, cm or mm")
    return table.numbers(column) * _METRES[table.unit(column)]


def _angles(table: Table, columns: list[int | None]) -> np.ndarray:
    """(N, 3) radians. Angles with no unit are radians, unless they are whole numbers beyond one turn."""
    angles = np.column_stack([np.zeros(len(table.rows)) if c is None else table.numbers(c) for c in columns])
    beyond_a_turn = np.abs(angles) > 2 * np.pi + 0.01
    assumed = "deg" if beyond_a_turn.any() and not (angles % 1).any() else ""
    for axis, column in enumerate(columns):
        if column is None or (unit := table.unit(column) or assumed).startswith("rad"):
            continue
        if unit.startswith(("deg", "°")):
            angles[:, axis] = np.radians(angles[:, axis])
        elif unit or beyond_a_turn.any():
            name, row = table.names[column], int(beyond_a_turn.any(axis=1).argmax())
            raise table.error(row, f"is {name} in degrees or radians? Name the column {name}_deg or {name}_rad")
    return angles
