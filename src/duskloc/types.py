"""What flows through the stages: `Frame → enhance → Frame → extract → Features → localize → Estimate`.

Stamps are integer nanoseconds of capture time and never change on the way.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

import numpy as np

from duskloc.camera import Camera
from duskloc.errors import DusklocError
from duskloc.geometry import Pose


@dataclass(frozen=True, eq=False)
class Frame:
    stamp: int
    image: np.ndarray  # (H, W) grey or (H, W, 3) BGR; uint8 or uint16
    camera: Camera | None = None  # None when uncalibrated
    camera_name: str = ""  # tells a robot's cameras apart
    exposures: float = 1.0  # how many frames' light the image holds; frames that share light are not independent

    def __post_init__(self) -> None:
        image, camera = self.image, self.camera
        if isinstance(self.stamp, bool) or not isinstance(self.stamp, int | np.integer):
            raise DusklocError(f"a frame's stamp is whole nanoseconds, not {self.stamp!r}")
        if not isinstance(image, np.ndarray) or image.dtype not in (np.uint8, np.uint16):
            found = image.dtype if isinstance(image, np.ndarray) else type(image).__name__
            raise DusklocError(f"a frame's image is an array of uint8 or uint16, not {found}")
        if not image.size or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
            raise DusklocError(f"a frame's image is H×W grey or H×W×3 BGR, not of shape {image.shape}")
        if not isinstance(camera, Camera | None):
            raise DusklocError(f"a frame's camera is a duskloc.Camera or None, not {type(camera).__name__}")
        if camera and image.shape[:2] != (camera.height, camera.width):
            sizes = f"{image.shape[1]}×{image.shape[0]}, but its calibration is for {camera.width}×{camera.height}"
            raise DusklocError(f"the image is {sizes}")


@dataclass(frozen=True, eq=False)
class Features:
    stamp: int
    camera: Camera | None
    extractor: str  # the method and its model's hash: only features of one extractor can be compared
    place: np.ndarray  # (P,) float32 of unit length, for retrieval
    keypoints: np.ndarray  # (N, 2) float32 pixels of the frame, strongest first
    descriptors: np.ndarray  # (N, D) int8 of length about 127, or uint8 packed bits for ORB
    pixel_size: float = 1.0  # frame pixels to one pixel of the reduced image that the keypoints were found in
    clear_keypoints: int = 0  # how many of the first stand clear of sensor noise; 0 if the extractor cannot tell
    brightness: float = 0.0  # mean of the image that the extractor saw, 0 to 1
    cues: Mapping[str, np.ndarray] = field(default_factory=dict)  # whatever else the method compares, by name
    camera_name: str = ""  # these two as in `Frame`
    exposures: float = 1.0
    is_repeat: bool = False  # the image is known to be the same as its camera's last
    followed_from: int = 0  # the stamp of the frame whose keypoints these are, if optical flow has brought them here
    followed_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # (N,) their rows there, or empty


@dataclass(frozen=True, eq=False)
class Fix:
    """A pose that this frame's image supports by itself, with no odometry in it."""

    map_from_camera: Pose
    covariance: np.ndarray  # (6, 6)
    keyframe: int  # the map view most like the frame
    is_keyframe_pose: bool = False  # retrieval alone: the pose is that keyframe's, and the covariance is wide
    pixels: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.float32))  # (M, 2) inlier keypoints
    landmarks: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # (M,) the landmarks they show

    @property
    def inliers(self) -> int:
        return len(self.landmarks)


class State(str, Enum):
    INITIALIZING = "initializing"  # no pose yet
    TRACKING = "tracking"  # this frame gave a pose
    COASTING = "coasting"  # the pose is carried over from earlier frames
    OFF_MAP = "off_map"  # the map does not show this view, and visual odometry carries the pose
    AMBIGUOUS = "ambiguous"  # the view fits more than one place
    LOST = "lost"


class Refusal(str, Enum):
    """Why a frame gave no fix. Each is also the sentence that says so."""

    UNCALIBRATED = "the camera is not calibrated: publish CameraInfo with a non-zero K, or give a calibration file"
    UNMOUNTED = "localize.planar and further cameras need the mounting: the transform from the base to the camera"
    BLANK = "the image is blank: it shows nothing to hold on to"
    FROZEN = "the camera repeats one image while the robot moves"
    NO_MATCH = "no place in the map matches the view"
    UNCONVINCING = "no pose explains enough of the view"
    UNCONFIRMED = "no keyframe is confirmed by its keypoints or its hash"
    CONTRADICTED = "the view contradicts the track"
    AMBIGUOUS = "the view fits more than one place"
    IMPRECISE = "the landmarks in view fix the pose too loosely"
    OFF_THE_FLOOR = "localize.planar is set, but the base is tilted or off the floor: check the mounting"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, eq=False)
class Estimate:
    """The answer for one frame. A refusal is an ordinary estimate with a reason and no pose."""

    stamp: int
    state: State
    map_from_camera: Pose | None = None  # fused with earlier frames and odometry when tracking
    covariance: np.ndarray | None = None  # (6, 6), present with the pose
    fix: Fix | None = None
    reason: Refusal | Literal[""] = ""  # why there is no fix


@dataclass(frozen=True, eq=False)
class Sample:
    """One image of a recording, with what else was recorded at its stamp."""

    stamp: int
    frame: Frame | None  # None when the image cannot be read; it still counts as a frame
    problem: str = ""  # why there is no frame
    map_from_camera: Pose | None = None  # the truth: for mapping and scoring, never for localizing
    odom_from_camera: Pose | None = None
    base_from_camera: Pose | None = None
    depth: np.ndarray | None = None  # float32 metres along z, registered to the image at any scale; 0 where unknown
    optical_from_camera: Pose | None = None  # a stereo camera in the frame that the recording names, if they differ
