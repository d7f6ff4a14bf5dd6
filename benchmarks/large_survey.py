"""The solver's time, memory and error on a long drive with odometry alone: `python benchmarks/large_survey.py 20000`.

Keypoints are projected, not found in images, so only the solver is measured. The robot wanders through a grid of
corridors, each about twice, and every fourth corridor looks exactly like one other.
"""

import resource
import sys
from time import process_time

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from duskloc import Config, sim
from duskloc.geometry import gaze_of, invert, planar_pose, separation, transform
from duskloc.keypoints.matching import stored_descriptors
from duskloc.keypoints.view import View
from duskloc.mapping.solve import Drive, solve
from duskloc.maps.lazy import Lazy
from duskloc.process.runtime import limit_threads
from duskloc.sim.recording import Odometer
from duskloc.types import Features

CAMERA = sim.pinhole(480, 360)
BLOCK, STEP, POINTS = 10.0, 0.2, 500  # metres between crossings and between keyframes; points of a corridor
KEYPOINTS, PLACE = 1000, 512


def route(count: int, side: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 4, 4) poses of the base, which turns on the spot."""
    poses, crossing, quarter = [], np.zeros(2), 0
    while len(poses) < count:
        turn = rng.choice([-1, 0, 0, 1])
        yaw = (quarter + turn) * np.pi / 2
        ahead = np.rint([np.cos(yaw), np.sin(yaw)])
        if ((crossing + ahead) % (side + 1) == crossing + ahead).all():
            poses += [
                planar_pose(*BLOCK * crossing, each) for each in np.linspace(quarter * np.pi / 2, yaw, 9 * turn**2)
            ]
            poses += [planar_pose(*BLOCK * crossing + way * ahead, yaw) for way in np.arange(STEP, BLOCK, STEP)]
            crossing, quarter = crossing + ahead, quarter + turn
    return np.array(poses[:count])


def walls(side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points and their (N, 64) descriptors."""
    corners = np.indices((side + 2, side + 2)).reshape(2, -1).T - 1
    starts = [planar_pose(*BLOCK * corner, yaw) for corner in corners for yaw in (0, np.pi / 2)]
    looks, copies = np.arange(len(starts)), rng.permutation(len(starts))[: len(starts) // 8 * 2].reshape(2, -1)
    looks[copies[0]] = copies[1]
    points = rng.uniform((0, -0.2, 0), (BLOCK, 0.2, 2.6), (len(starts), POINTS, 3))
    points[..., 1] += np.sign(points[..., 1]) * 1.2
    descriptors = rng.standard_normal((len(starts), POINTS, 64), np.float32)[looks].reshape(-1, 64)
    return np.vstack([transform(start, each) for start, each in zip(starts, points[looks], strict=True)]), descriptors


def main(count: int) -> None:
    rng, side = np.random.default_rng(0), max(1, round((count * STEP / BLOCK / 4) ** 0.5))
    bases, (points, descriptors) = route(count, side, rng), walls(side, rng)
    truth, tree, odometer = bases @ sim.MOUNTING, cKDTree(points), Odometer()
    odometry = np.array([np.eye(4), *map(odometer, invert(bases[:-1]) @ bases[1:])]) @ sim.MOUNTING
    clutter, noise = rng.standard_normal((2, 50 * KEYPOINTS, 64), np.float32)
    words, signs = (descriptors[:, 0] * 1e6).astype(int) % PLACE, np.sign(descriptors[:, 1])  # a hash of the looks

    def view(keyframe: int) -> View:
        own, pose = np.random.default_rng(keyframe), truth[keyframe]
        near = np.array(tree.query_ball_point(gaze_of(pose), 4.5, return_sorted=True))
        local = transform(invert(pose), points[near])
        pixels = CAMERA.project(local) + own.normal(0, 0.3, (len(near), 2))
        seen = (local[:, 2] > 0.3) & (np.abs(pixels - (240, 180)) < (238, 178)).all(1) & (own.random(len(near)) < 0.8)
        looks = descriptors[near[seen]] + 0.4 * noise[own.integers(len(noise), size=seen.sum())]
        others = clutter[own.integers(len(clutter), size=KEYPOINTS - len(looks))]
        keypoints = np.vstack([pixels[seen], own.uniform(0, (480, 360), (len(others), 2))]).astype(np.float32)
        place = np.bincount(words[near[seen]], signs[near[seen]], PLACE).astype(np.float32)
        return View(
            Features(keyframe, CAMERA, "made up", place, keypoints, stored_descriptors(np.vstack([looks, others])))
        )

    views = Lazy(count, view)
    places = np.array([each.features.place for each in views])
    unknown, mountings = np.full((count, 4, 4), np.nan), np.tile(sim.MOUNTING, (count, 1, 1))
    drive = Drive(np.arange(count) * 400_000_000, [views], places, [None] * count, unknown, odometry, mountings)
    limit_threads(1)
    began = process_time()
    solution = solve(drive, Config())
    seconds, megabytes = process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3

    solved, true = (poses[:, :3, 3] - poses[:, :3, 3].mean(0) for poses in (solution.map_from_cameras, truth))
    turned = Rotation.align_vectors(true, solved)[0].apply(solved)
    errors = np.linalg.norm(turned * (turned * true).sum() / (turned**2).sum() - true, axis=1)
    drift = separation(bases[0] @ odometry, truth)[0]
    print(*(finding.line for finding in solution.findings), sep="\n")
    print(f"{count:,} keyframes over {side * BLOCK:.0f} m square: {seconds:.0f} CPU seconds, {megabytes:.0f} MB")
    print(f"error: median {np.median(errors):.3f} m, worst {errors.max():.3f} m; odometry's worst {drift.max():.0f} m")


if __name__ == "__main__":
    main(int(sys.argv[1]))
