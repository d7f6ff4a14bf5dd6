"""The way in: from cameras' topics and TF to calibrated frames with their odometry."""
