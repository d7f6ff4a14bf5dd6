"""The first stage on a robot: it alone sees the cameras' own images, so it also records them."""

from duskloc.enhance import Enhancer
from duskloc.types import Frame
from duskloc_ros.convert import Viewpoint
from duskloc_ros.core.wiring import ENHANCED_IMAGE, ENHANCED_INFO, Wiring
from duskloc_ros.frames.output import FrameOutput
from duskloc_ros.frames.recorder import Recorder
from duskloc_ros.frames.robot_frames import RobotFrames
from duskloc_ros.settings import StageSettings


class Enhancement:
    def __init__(self, wiring: Wiring, settings: StageSettings, enhance: Enhancer, frames: RobotFrames) -> None:
        self._enhance, self._frames = enhance, frames
        self._recorder = Recorder(wiring, settings.record) if settings.record.folder else None
        self.output = FrameOutput(wiring, ENHANCED_IMAGE, ENHANCED_INFO)

    def __call__(self, frame: Frame, viewpoint: Viewpoint) -> Frame:
        """Waits for the odometry to reach the frame's stamp only when it is of use."""
        odometry = self._frames.at(viewpoint, frame.stamp)[0] if self._enhance.wants_odometry(frame) else None
        return self._enhance(frame, odometry)

    def show(self, frame: Frame, enhanced: Frame, viewpoint: Viewpoint) -> None:
        """What can wait until the next stage has had the frame."""
        self.output.publish(
            self._enhance.in_full(frame, enhanced) if self.output.wanted else enhanced, viewpoint.frame_id
        )
        if self._recorder:
            self._recorder.offer(
                enhanced if enhanced.exposures > 1 else frame, *self._frames.at(viewpoint, frame.stamp)
            )
