"""What the camera node publishes: a device, or a recording."""
