# MAP=/path/to/map docker compose -f docker/compose.yaml up cpu     (or gpu)
name: duskloc

x-duskloc: &duskloc
  # DDS finds the robot's other nodes on the host's network, and passes images through the host's shared memory.
  network_mode: host
  ipc: host
  # Shared memory passes only between processes of one user: this must be the one that runs the camera driver.
  user: ${ROS_UID:-1000}
  environment:
    ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
    HOME: /state
  volumes:
    - ${MAP:?set MAP to the map's folder}:/map:ro
    - state:/state
  command: [ros2, launch, duskloc_ros, localize.launch.py, "map:=/map", "image_topic:=${IMAGE_TOPIC:-camera/image_raw}"]
  restart: unless-stopped
  stop_signal: SIGINT

services:
  cpu:
    <<: *duskloc
    image: duskloc:cpu
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
  gpu:
    <<: *duskloc
    profiles: [gpu]
    image: duskloc:gpu
    build: {context: .., dockerfile: docker/Dockerfile, target: gpu}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

volumes:
  state: # the saved pose and the logs
