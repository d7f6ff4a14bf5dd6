"""`with_webcam.py EXECUTABLE ...` runs the real camera node on a stand-in for OpenCV's V4L2 capture.

Like a UVC camera it clamps its gain and ignores an exposure while that is automatic. It is plugged in while its
device file exists, and its image's grey level is its exposure.
"""

import runpy
import sys
from pathlib import Path
from time import monotonic, sleep

import cv2
import numpy as np


class Webcam:
    def __init__(self, device, api):
        assert api == cv2.CAP_V4L2
        self._device, self._unplugged = Path(device), False
        self._controls = {cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_EXPOSURE: 7, cv2.CAP_PROP_GAIN: 0}

    def isOpened(self):
        return True

    def set(self, control, value):
        if control != cv2.CAP_PROP_EXPOSURE or self._controls[cv2.CAP_PROP_AUTO_EXPOSURE] == 1:
            self._controls[control] = min(value, 100) if control == cv2.CAP_PROP_GAIN else value

    def get(self, control):
        return 1000 * (monotonic() - 0.25) if control == cv2.CAP_PROP_POS_MSEC else float(self._controls[control])

    def read(self):
        sleep(0.05)
        self._unplugged |= not self._device.exists()  # an old handle stays dead
        shape = self._controls[cv2.CAP_PROP_FRAME_HEIGHT], self._controls[cv2.CAP_PROP_FRAME_WIDTH], 3
        return (False, None) if self._unplugged else (True, np.full(shape, self._controls[cv2.CAP_PROP_EXPOSURE], "u1"))

    def release(self):
        pass


cv2.VideoCapture = Webcam
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
