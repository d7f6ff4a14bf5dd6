"""What stacking wins and costs on a rendered drive, at 640×480 and 15 Hz: the table of docs/enhancement.md."""

import tempfile
from time import process_time

import numpy as np

from duskloc import Map, Pipeline, load_config, sim
from duskloc.mapping import build_map
from duskloc.score import score
from duskloc.types import Sample

ONE_THREAD = {"runtime": {"threads": 1}}


def track(map_: Map, samples: list[Sample], stack: int, odometry: bool) -> tuple[str, float]:
    """Fine / wrong, and the enhancer's mean CPU milliseconds."""
    pipeline = Pipeline(map_, load_config("default", ONE_THREAD, {"enhance": {"stack": stack}}))
    poses, seconds = [], []
    for sample in samples:
        odom_from_camera, began = sample.odom_from_camera if odometry else None, process_time()
        frame = pipeline.enhance(sample.frame, odom_from_camera)
        seconds.append(process_time() - began)
        estimate = pipeline.localize(pipeline.follow(frame), odom_from_camera, sample.base_from_camera)
        poses.append(estimate.map_from_camera)
    result = score(poses, [sample.map_from_camera for sample in samples])
    return f"{result.fine:g} / {result.wrong}", 1000 * float(np.mean(seconds))


if __name__ == "__main__":
    building = sim.Building(seed=11, rooms=2, plainness=0.4)
    with tempfile.TemporaryDirectory() as folder:
        survey = sim.survey(building, sim.pinhole(320, 240), step=0.35, visit_rooms=False)
        map_ = build_map(survey, folder, load_config("default", ONE_THREAD))
        print("| Light | Each frame alone | Stacked | Stacked, no odometry | Stacking, CPU ms |\n|---|---|---|---|---|")
        for light in "dim", "night", "black":
            drive = list(sim.drive(building, light=light, frames=200, rate=15, visit_rooms=False, people=3))
            runs = [track(map_, drive, *choice) for choice in ((1, True), (16, True), (16, False))]
            print(f"| `{light}` | {' | '.join(cell for cell, _ in runs)} | {runs[1][1]:.1f} |", flush=True)
