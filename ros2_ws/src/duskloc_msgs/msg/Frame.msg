# An enhanced image, with all that the next stage must know of it. Separate topics could not be kept in step.

sensor_msgs/Image image             # its header has the capture stamp and the optical frame
sensor_msgs/CameraInfo camera       # K is zero when there is no calibration
geometry_msgs/Pose offset           # the camera in that optical frame: a stereo camera's may be turned and shifted
string camera_name                  # tells a robot's cameras apart; empty when it has one
float64 exposures 1.0               # how many frames' light the image holds
