# From the repository's root, with `--target cpu` or `--target gpu`:
#   docker build -f docker/Dockerfile --build-arg ROS_DISTRO=humble --target cpu -t duskloc:humble-cpu .
# ROS_DISTRO has no default and must be the robot's: Jazzy's discovery traffic can crash Humble's nodes.
ARG ROS_DISTRO
FROM ros:${ROS_DISTRO}-ros-base AS cpu
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
ENV PIP_NO_CACHE_DIR=1 ORT_DISABLE_TELEMETRY=1
# ROS's repository keeps only the newest version of each package, so none can be pinned.
# hadolint ignore=DL3008
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends \
        "ros-${ROS_DISTRO}-rmw-cyclonedds-cpp" "ros-${ROS_DISTRO}-rmw-zenoh-cpp" \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/duskloc
COPY . .
RUN scripts/install --ros --light && rm -rf /var/lib/apt/lists/* && install -d -m 1777 /state
ENTRYPOINT ["/opt/duskloc/docker/entrypoint"]
CMD ["ros2", "launch", "duskloc_ros", "localize.launch.py", "map:=/map"]

# CUDA and cuDNN come as wheels. The host needs only NVIDIA's driver and container toolkit.
FROM cpu AS gpu
ARG GPU_WHEEL=onnxruntime-gpu
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN scripts/install --ros --light "--gpu=${GPU_WHEEL}"
