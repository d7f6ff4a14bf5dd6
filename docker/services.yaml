# Included by compose.yaml. Paths start at the repository's root.
x-build: &build
  context: .
  dockerfile: docker/Dockerfile
  args:
    ROS_DISTRO: ${ROS_DISTRO:?set ROS_DISTRO to the distribution of the robot, such as humble or jazzy}
    GPU_WHEEL: ${GPU_WHEEL:-onnxruntime-gpu}

x-duskloc: &duskloc
  # The middleware finds the robot's other nodes on the host's network, and passes images through its shared memory.
  network_mode: host
  ipc: host
  # Shared memory passes only between processes of one user: this must be the one that runs the camera driver.
  user: ${ROS_UID:-1000}
  environment: # a bare name is passed on if the host has it
    - HOME=/state
    - RMW_IMPLEMENTATION
    - ROS_DOMAIN_ID
    - ROS_LOCALHOST_ONLY
    - ROS_AUTOMATIC_DISCOVERY_RANGE
    - ROS_STATIC_PEERS
    - ROS_DISCOVERY_SERVER
    - ROS_SUPER_CLIENT
    - ROS_SECURITY_ENABLE
    - ROS_SECURITY_STRATEGY
    - ROS_SECURITY_KEYSTORE
    - ROS_SECURITY_ENCLAVE_OVERRIDE
    - FASTDDS_BUILTIN_TRANSPORTS
    - FASTDDS_DEFAULT_PROFILES_FILE
    - FASTRTPS_DEFAULT_PROFILES_FILE
    - RMW_FASTRTPS_USE_QOS_FROM_XML
    - CYCLONEDDS_URI
    - ZENOH_CONFIG_OVERRIDE
    - ZENOH_ROUTER_CHECK_ATTEMPTS
    - ZENOH_SESSION_CONFIG_URI
  volumes:
    - type: bind
      source: ${MAP:?set MAP to the folder of the map}
      target: /map
      read_only: true
      bind: {create_host_path: false}
    # The files that those variables name must be where they are on the host.
    - type: bind
      source: ${ROS_CONFIG:-${FASTDDS_DEFAULT_PROFILES_FILE:-${FASTRTPS_DEFAULT_PROFILES_FILE:-${ZENOH_SESSION_CONFIG_URI:-config}}}}
      target: ${ROS_CONFIG:-${FASTDDS_DEFAULT_PROFILES_FILE:-${FASTRTPS_DEFAULT_PROFILES_FILE:-${ZENOH_SESSION_CONFIG_URI:-/config}}}}
      read_only: true
      bind: {create_host_path: false}
    - state:/state
  command: [ros2, launch, duskloc_ros, localize.launch.py, "map:=/map", "image_topic:=${IMAGE_TOPIC:-camera/image_raw}"]
  restart: unless-stopped
  stop_signal: SIGINT

services:
  cpu:
    <<: *duskloc
    image: duskloc:${ROS_DISTRO}-cpu
    build: {<<: *build, target: cpu}
  gpu:
    <<: *duskloc
    profiles: [gpu]
    image: duskloc:${ROS_DISTRO}-gpu
    build: {<<: *build, target: gpu}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

volumes:
  state: # the saved pose and the logs
