"""Light adds up over frames, without ghosts, whatever the camera and the odometry do."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from duskloc import Frame, Map, Pipeline, load_config, sim
from duskloc.enhance import Enhancer
from duskloc.files.images import to_grey
from duskloc.geometry import planar_pose, separation
from duskloc.sim import faults

CAMERA = sim.pinhole(320, 240)


def record(building, camera=CAMERA, light="night", frames=24):
    return sim.drive(building, camera, light=light, frames=frames, rate=30)


@pytest.fixture(scope="module")
def night(building):
    return list(record(building))


@pytest.fixture(scope="module")
def day(building):
    return record(building, light="lit")


def stacked(samples, **settings):
    enhance = Enhancer(load_config("default", settings))
    return [enhance(sample.frame, sample.odom_from_camera) for sample in samples]


def likeness(frame, sample):
    """The correlation of their detail, which noise, smear and ghosts all lower."""
    greys = (to_grey(image).astype(np.float32) for image in (frame.image, sample.frame.image))
    return np.corrcoef([(grey - cv2.GaussianBlur(grey, (0, 0), 4)).ravel() for grey in greys])[0, 1]


def is_clear(frames, night, day, number=-1):
    return 1 - likeness(frames[number], day[number]) < 0.5 * (1 - likeness(night[number].frame, day[number]))


SPOILERS = {
    "good odometry": lambda samples: samples,
    "no odometry": lambda samples: faults.miss_odometry(samples, 0, 24),
    "missed lookups": lambda samples: faults.miss_odometry(samples, 19, 22),
    "a leap": lambda samples: faults.jump_odometry(samples, 22, planar_pose(1.5, 0.2, 0)),
    "a twitch": lambda samples: faults.jump_odometry(samples, 22, planar_pose(0, 0, 0.1)),
    "slip": lambda samples: faults.slip(samples, 14, 24, 1.5),
    "NaN": lambda samples: [*samples[:22], replace(samples[22], odom_from_camera=np.full((4, 4), np.nan)), samples[23]],
    "a freeze": lambda samples: faults.freeze(samples, 18, 21),
}


@pytest.mark.parametrize("case", SPOILERS)
def test_the_stack_shows_the_present_view_with_less_noise(night, day, case):
    frames = stacked(SPOILERS[case](night))
    last, given = frames[-1], night[-1].frame
    assert (last.stamp, last.camera, last.image.shape, last.image.dtype) == (given.stamp, CAMERA, (240, 320), "uint16")
    assert 3 < last.exposures <= 16 and is_clear(frames, night, day)
    assert last.image.mean() / 257 == pytest.approx(to_grey(given.image).mean(), rel=0.2)


def test_any_lens_and_size(building):
    camera = replace(sim.pinhole(701, 445), fx=330, fy=330, model="equidistant", distortion=(0.01, -0.002, 0, 0))
    night, day = list(record(building, camera, frames=10)), record(building, camera, "lit", frames=10)
    frames = stacked(night)
    assert frames[-1].image.shape == (445, 701) and likeness(frames[-1], day[-1]) > likeness(night[-1].frame, day[-1])


@pytest.mark.parametrize("settings", [{"enhance": {"stack": 1}}, {"localize": {"mode": "single"}}])
def test_frames_are_taken_alone_when_asked(night, settings):
    assert stacked(night[:4], **settings) == [sample.frame for sample in night[:4]]


def test_frames_pass_untouched_in_good_light_or_too_far_apart(night, day):
    enhance, lit = Enhancer(load_config()), day[5]
    assert stacked([*night[:5], lit])[-1] is lit.frame
    assert enhance.wants_odometry(night[0].frame) and not enhance.wants_odometry(lit.frame)
    assert stacked(night[::20])[-1] is night[20].frame
    assert stacked([*night[:5], night[2]])[-1] is night[2].frame  # time went backwards


def test_a_frozen_camera_gives_identical_images(night):
    frames = stacked(faults.freeze(night[:9], 6, 9))
    assert all(np.array_equal(frame.image, frames[5].image) for frame in frames[6:])
    assert [(frame.stamp, frame.exposures) for frame in frames[6:]] == [
        (s.stamp, frames[5].exposures) for s in night[6:9]
    ]


def test_an_old_view_leaves_no_ghost(building, night, day):
    covered = stacked(faults.cover(night[:15], 12, 15, "night"))
    assert abs(likeness(covered[12], day[12])) < 0.1
    elsewhere = sim.Recording(building, sim.survey(building).map_from_bases[[20]], CAMERA, light="night")[0]
    kidnapped = stacked([*night[:12], replace(night[12], frame=replace(elsewhere.frame, stamp=night[12].stamp))])
    assert abs(likeness(kidnapped[-1], day[12])) < 0.2


def test_a_robot_that_is_lifted_in_its_stride_is_not_shown_where_it_was():
    drive = list(sim.drive(sim.Building(seed=3, rooms=2, plainness=0.7), CAMERA, light="night", frames=16, rate=3))
    for lifted in range(2, 16):
        assert stacked(faults.carry(drive[lifted - 2 : lifted + 1], 2, 3))[2].exposures == 1


def test_a_person_who_crosses_leaves_no_trail(building):
    render, pose = sim.Renderer(building, CAMERA), planar_pose(0, 0, 0) @ sim.MOUNTING
    enhance, errors = Enhancer(load_config()), []
    for k in range(20):
        people = [sim.Person(1.3, 0.05 * k - 0.7)]
        dark, lit = (render.with_depth(pose, light, k, people)[0] for light in ("night", "lit"))
        frame = enhance(Frame(k * 33_000_000, dark, CAMERA), pose)
    for image in frame.image / 257, to_grey(dark):
        errors.append(np.abs(image * (to_grey(lit).mean() / image.mean()) - to_grey(lit)).mean())
    assert errors[0] < 0.7 * errors[1]


def test_each_camera_has_its_own_stack(building, night):
    rear = sim.drive(building, CAMERA, light="night", frames=6, base_from_camera=planar_pose(0, 0, 3) @ sim.MOUNTING)
    rear = [replace(sample, frame=replace(sample.frame, camera_name="rear")) for sample in rear]
    both = stacked([sample for pair in zip(night, rear, strict=False) for sample in pair])
    assert np.array_equal(both[-2].image, stacked(night[:6])[-1].image)
    assert np.array_equal(both[-1].image, stacked(rear)[-1].image) and both[-1].camera_name == "rear"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (60, 80), (61, 83, 3), (2000, 81)])
def test_any_size_depth_and_content(shape):
    rng, camera, enhance = np.random.default_rng(0), sim.pinhole(shape[1], shape[0]), Enhancer(load_config())
    for k, (dtype, top) in enumerate(np.repeat([("u1", 3), ("u1", 1), ("u1", 256), ("u2", 65536), ("u2", 9)], 3, 0)):
        image = rng.integers(int(top), size=shape).astype(dtype)
        assert enhance(Frame(k * 30_000_000, image, camera), np.eye(4)).image.shape[:2] == shape[:2]


def test_the_pipeline_finds_poses_at_one_electron_a_pixel(building, map_folder):
    samples, found = list(record(building, sim.pinhole(), "black", frames=20)), []
    for settings in {}, {"enhance": {"stack": 1}}:
        pipeline = Pipeline(Map.open(map_folder), load_config("default", settings))
        pose = [pipeline(sample.frame, sample.odom_from_camera) for sample in samples][-1].map_from_camera
        found.append(pose is not None and separation(pose, samples[-1].map_from_camera)[0] < 0.1)
    assert found == [True, False]
