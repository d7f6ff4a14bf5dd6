"""Topics to look at in RViz. Each is worked out only while somebody subscribes to it."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

import cv2
import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped
from nav_msgs.msg import Path
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from duskloc.errors import DusklocError
from duskloc.files.images import to_grey, to_uint8
from duskloc.geometry import BODY_FROM_OPTICAL, Pose, invert, transform
from duskloc.maps import Map
from duskloc.types import Estimate, Features
from duskloc_ros.convert import image_message, make_header, packed, pose_message
from duskloc_ros.core.wiring import NEWEST, Wiring

PATH_LENGTH, PATH_STEP = 1000, 0.1  # poses, and metres between them
MOST_LANDMARKS = 300_000  # more are thinned
LINES = 40  # matches joined by a line; more would hide the images
GREEN, RED, WHITE = (80, 220, 80), (60, 60, 200), (255, 255, 255)


class Views:
    def __init__(self, wiring: Wiring, map_frame: str, map_: Map) -> None:
        self._wiring, self._frame, self._map = wiring, map_frame, map_
        self._trail: deque[PoseStamped] = deque(maxlen=PATH_LENGTH)
        self._trail_end = np.full(3, np.inf)
        self._path = wiring.publisher(Path, "duskloc/path", 1)
        self.matches = wiring.publisher(Image, "duskloc/matches", NEWEST)
        self._served: list[list[int]] = []  # for each offer, its subscribers at the last two looks
        self._offer(PoseArray, "duskloc/keyframes", self._keyframes)
        self._offer(PointCloud2, "duskloc/landmarks", self._landmarks)

    def change_map(self, map_: Map) -> None:
        self._map = map_
        for served in self._served:
            served[:] = 0, 0

    def show(self, features: Features, estimate: Estimate, mounting: Pose | None, image: np.ndarray | None) -> None:
        header = make_header(estimate.stamp, self._frame)
        if image is not None and self.matches.get_subscription_count():
            self.matches.publish(image_message(self._draw(features, estimate, image), header))
        if estimate.map_from_camera is not None and self._path.get_subscription_count():
            pose = estimate.map_from_camera @ invert(BODY_FROM_OPTICAL if mounting is None else mounting)
            if np.linalg.norm(pose[:3, 3] - self._trail_end) > PATH_STEP:
                self._trail_end = pose[:3, 3]
                self._trail.append(PoseStamped(header=header, pose=pose_message(pose)))
                self._path.publish(Path(header=header, poses=list(self._trail)))

    def _offer(self, kind: type, topic: str, make: Callable[[Header], object]) -> None:
        """Publishes something of the map, whenever a subscriber joins."""
        publisher, served = self._wiring.publisher(kind, topic, 1), [0, 0]
        self._served.append(served)

        def serve() -> None:
            if now := self._wiring.now():
                count = publisher.get_subscription_count()
                if count > min(served):  # twice, since a new subscriber may not know of us yet
                    publisher.publish(make(make_header(now, self._frame)))
                served[:] = served[1], count

        self._wiring.every(1.0, serve)

    def _keyframes(self, header: Header) -> PoseArray:
        bodies = self._map.map_from_cameras @ invert(BODY_FROM_OPTICAL)  # RViz draws an arrow along x
        return PoseArray(header=header, poses=[pose_message(pose) for pose in bodies])

    def _landmarks(self, header: Header) -> PointCloud2:
        points = self._map.landmarks.positions if self._map.landmarks else np.zeros((0, 3))
        points = points[:: len(points) // MOST_LANDMARKS + 1].astype(np.float32)
        fields = [PointField(name=n, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, n in enumerate("xyz")]
        shape = {"height": 1, "width": len(points), "point_step": 12, "row_step": points.nbytes}
        return PointCloud2(header=header, fields=fields, data=packed(points), is_dense=True, **shape)

    def _draw(self, features: Features, estimate: Estimate, image: np.ndarray) -> np.ndarray:
        """The frame with its keypoints (inliers green), beside the map's nearest view."""
        height, width = image.shape[:2]
        sheet = np.zeros((height, 2 * width), np.uint8)
        sheet[:, :width] = cv2.equalizeHist(to_uint8(to_grey(image)))
        if fix := estimate.fix:
            with suppress(DusklocError):  # a map may be exported without its images
                sheet[:, width:] = cv2.resize(to_uint8(to_grey(self._map.image(fix.keyframe))), (width, height))
        picture = cv2.cvtColor(sheet, cv2.COLOR_GRAY2BGR)
        for pixels, colour in ((features.keypoints, RED), (fix.pixels if fix else np.zeros((0, 2)), GREEN)):
            for pixel in pixels.round().astype(int).tolist():
                cv2.circle(picture, pixel, 2, colour, -1)
        if fix and self._map.landmarks and (camera := self._map.camera(fix.keyframe)):
            shown = np.flatnonzero(np.isin(fix.landmarks, self._map.landmarks.seen_by(fix.keyframe)))[:LINES]
            camera_from_map = invert(self._map.map_from_cameras[fix.keyframe])
            there = camera.project(transform(camera_from_map, self._map.landmarks.positions[fix.landmarks[shown]]))
            there = there * (width / camera.width, height / camera.height) + (width, 0)
            cv2.polylines(picture, list(np.stack([fix.pixels[shown], there], 1).astype(np.int32)), False, GREEN)
        cv2.putText(picture, f"{estimate.state.value} {estimate.reason}", (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, WHITE)
        return picture
