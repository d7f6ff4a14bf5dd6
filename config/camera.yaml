# The camera node. Copy this file, change what differs, and launch with camera_params_file:=COPY.
/**:
  ros__parameters:
    frame_id: camera_optical
    width: 640
    height: 480
    fps: 30.0
    # In the dark, automatic exposure lengthens until motion blurs every image. Fix it, and raise the gain.
    # exposure_ms: 20.0
    # gain: 200
    # source: {calibration: /path/to/camera.yaml}
