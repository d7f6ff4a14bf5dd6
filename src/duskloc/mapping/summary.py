"""A map in figures, as a plan, and as a point cloud."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from duskloc.geometry import separation
from duskloc.mapping.selftest import Trial, evenly, weak_places
from duskloc.maps import Landmarks, Map
from duskloc.maps.manifest import FORMAT, MANIFEST, PART_FILE, settings_of

VERDICTS = {
    "fine": ("#2a9d5c", "o"),
    "coarse": ("#e69f00", "s"),
    "refused": ("#d1352b", "X"),
    "wrong": ("#7b1fa2", "D"),
}
PLOTTED_LANDMARKS = 60_000


def summarize(map_: Map, trials: list[Trial]) -> dict[str, Any]:
    """Ready for JSON."""
    assert map_.folder is not None
    files = (path for path in map_.folder.iterdir() if path.name == MANIFEST or PART_FILE.fullmatch(path.name))
    summary: dict[str, Any] = {
        "format": FORMAT,
        "extractor": map_.extractor,
        "settings": settings_of(map_.config),
        "keyframes": len(map_),
        "bytes": sum(path.stat().st_size for path in files),
        "extent_metres": np.ptp(map_.map_from_cameras[:, :3, 3], axis=0).tolist(),
    }
    if (landmarks := map_.landmarks) is not None:
        metres, radians = separation(map_.map_from_cameras, map_.survey.map_from_cameras)
        summary["landmarks"] = {
            "count": len(landmarks.positions),
            "median_in_view": float(np.median(np.diff(landmarks.offsets))),
            "mean_reprojection_pixels": float(landmarks.errors.sum() / max(1, len(landmarks.errors))),
            "median_refinement_metres": float(np.median(metres)),
            "median_refinement_degrees": float(np.degrees(np.median(radians))),
        }
    if trials:
        counts, errors = Counter(trial.verdict for trial in trials), [t.metres for t in trials if t.metres is not None]
        summary["self_test"] = {
            "tried": len(trials),
            **{verdict: counts[verdict] for verdict in VERDICTS},
            "median_error_metres": float(np.median(errors)) if errors else None,
            "weak_places": [asdict(place) for place in weak_places(map_, trials)],
        }
    return summary


def draw_plan(map_: Map, trials: list[Trial], path: Path) -> None:
    """The map from above, with each tested keyframe's verdict and the weak places numbered."""
    from matplotlib.figure import Figure

    poses = map_.map_from_cameras
    down = poses[:, :3, 1].mean(axis=0)  # not every map has z up
    vertical = int(np.abs(down).argmax())
    axes = [(vertical + 1) % 3, (vertical + 2) % 3][:: 1 if down[vertical] < 0 else -1]
    positions, headings = poses[:, axes, 3], poses[:, axes, 2]

    figure = Figure(figsize=(10, 8), dpi=130, layout="constrained")
    plan = figure.subplots(subplot_kw={"aspect": "equal", "adjustable": "datalim"})
    plan.set(xlabel=f"{'xyz'[axes[0]]} (m)", ylabel=f"{'xyz'[axes[1]]} (m)", title="Leave-one-out self-test")
    if map_.landmarks is not None and len(map_.landmarks.positions):
        points = map_.landmarks.positions[evenly(len(map_.landmarks.positions), PLOTTED_LANDMARKS)][:, axes]
        low, high = np.percentile(points, [1, 99], axis=0)  # a few far points would shrink the building
        near = (np.abs(points - (low + high) / 2) <= 0.6 * (high - low)).all(axis=1)
        plan.plot(*points[near].T, ".", color="0.65", markersize=1, label="landmarks", rasterized=True, zorder=0)
    plan.quiver(*positions.T, *headings.T, color="#4878a8", angles="xy", scale=45, width=0.0015)
    plan.plot(*positions.T, ".", color="#4878a8", markersize=3, label="keyframes")
    for verdict, (colour, marker) in VERDICTS.items():
        if chosen := [trial.keyframe for trial in trials if trial.verdict == verdict]:
            size = 4 if verdict == "fine" else 8
            plan.plot(*positions[chosen].T, marker, color=colour, markersize=size, label=f"{verdict} ({len(chosen)})")
    for number, place in enumerate(weak_places(map_, trials), 1):
        spot = place.position[axes[0]], place.position[axes[1]]
        plan.annotate(str(number), spot, xytext=(8, 8), textcoords="offset points", fontweight="bold")
    figure.legend(loc="outside lower center", ncols=6)
    figure.savefig(path)


def write_ply(landmarks: Landmarks, path: Path) -> None:
    """Binary PLY. Positions are doubles, so a map far from its origin keeps its centimetres."""
    vertices = np.empty(len(landmarks.positions), [("position", "<f8", 3), ("error", "<f4")])
    vertices["position"], vertices["error"] = landmarks.positions, landmarks.errors
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [*(f"property double {axis}" for axis in "xyz"), "property float error", "end_header", ""]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes())
