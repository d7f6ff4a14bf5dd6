"""A map from above, and as a point cloud."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from duskloc.files.outputs import marked
from duskloc.mapping.selftest import SelfTest, evenly, weak_places
from duskloc.maps import Landmarks, Map

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VERDICTS = {
    "fine": ("#2a9d5c", "o"),
    "coarse": ("#e69f00", "s"),
    "refused": ("#d1352b", "X"),
    "wrong": ("#7b1fa2", "D"),
}
PLOTTED_LANDMARKS = 60_000
MARK = "Drawn by duskloc map info"
is_drawing = marked(MARK.encode())
is_ply = marked(rb"\Aply\n[^\n]*\nelement vertex \d+\n(property double [xyz]\n){3}property float error\nend_header")


def draw_plan(map_: Map, test: SelfTest, path: Path) -> None:
    """With the verdicts, and the places that are weak, look alike or have changed."""
    from matplotlib.figure import Figure

    poses = map_.map_from_cameras
    down = poses[:, :3, 1].mean(axis=0)  # not every map has z up
    vertical = int(np.abs(down).argmax())
    axes = [(vertical + 1) % 3, (vertical + 2) % 3][:: 1 if down[vertical] < 0 else -1]
    positions, headings = poses[:, axes, 3], poses[:, axes, 2]

    figure = Figure(figsize=(10, 8), dpi=130, layout="constrained")
    plan = figure.subplots(subplot_kw={"aspect": "equal", "adjustable": "datalim"})
    plan.set(xlabel=f"{'xyz'[axes[0]]} (m)", ylabel=f"{'xyz'[axes[1]]} (m)", title="Self-test")
    if map_.landmarks is not None and len(seen := map_.landmarks.seen):
        points = map_.landmarks.positions[np.unique(seen[evenly(len(seen), PLOTTED_LANDMARKS)])][:, axes]
        low, high = np.percentile(points, [1, 99], axis=0)  # a few far points would shrink the building
        near = (np.abs(points - (low + high) / 2) <= 0.6 * (high - low)).all(axis=1)
        plan.plot(*points[near].T, ".", color="0.65", markersize=1, label="landmarks", rasterized=True, zorder=0)
    plan.quiver(*positions.T, *headings.T, color="#4878a8", angles="xy", scale=45, width=0.0015)
    plan.plot(*positions.T, ".", color="#4878a8", markersize=3, label="keyframes")
    for verdict, (colour, marker) in VERDICTS.items():
        if chosen := [trial.keyframe for trial in test.coverage if trial.verdict == verdict]:
            size = 4 if verdict == "fine" else 8
            plan.plot(*positions[chosen].T, marker, color=colour, markersize=size, label=f"{verdict} ({len(chosen)})")
    if apart := [trial.keyframe for trial in test.passes if trial.verdict in ("coarse", "wrong")]:
        plan.plot(*positions[apart].T, "^", color="#8c564b", fillstyle="none", markersize=10, label="passes disagree")
    if test.look_alikes:
        ends = [(positions[t.keyframe], np.array(t.found_at)[axes], [np.nan] * 2) for t in test.look_alikes]
        plan.plot(
            *np.array(ends).reshape(-1, 2).T, "o:", color="#00a5b8", fillstyle="none", linewidth=1, label="look alike"
        )
    if changed := [np.array(place.position)[axes] for _, place in map_.changes()]:
        plan.plot(*np.transpose(changed), "*", color="#e6007e", markersize=12, label="changed")
    for number, where in enumerate(changed, 1):
        plan.annotate(f"C{number}", tuple(where), xytext=(8, -12), textcoords="offset points", color="#e6007e")
    for number, place in enumerate(weak_places(map_, test.coverage), 1):
        spot = place.position[axes[0]], place.position[axes[1]]
        plan.annotate(str(number), spot, xytext=(8, 8), textcoords="offset points", fontweight="bold")
    figure.legend(loc="outside lower center", ncols=5)
    save_marked(figure, path)


def save_marked(figure: "Figure", path: Path) -> None:
    """So that `is_drawing` knows it."""
    if path.suffix.lower() == ".jpg":
        figure.savefig(path, pil_kwargs={"comment": MARK})
    else:
        figure.savefig(path, metadata={"Title": MARK})


def write_ply(landmarks: Landmarks, path: Path) -> None:
    """Binary PLY. Positions are doubles, so a map far from its origin keeps its centimetres."""
    rows = np.flatnonzero(~landmarks.is_retired())
    vertices = np.empty(len(rows), [("position", "<f8", 3), ("error", "<f4")])
    vertices["position"], vertices["error"] = landmarks.positions[:][rows], landmarks.errors[:][rows]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [*(f"property double {axis}" for axis in "xyz"), "property float error", "end_header", ""]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes())
