# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t duskloc:cpu .
#   docker build -f docker/Dockerfile --target gpu -t duskloc:gpu .
FROM ros:jazzy-ros-base AS cpu
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
ENV PIP_NO_CACHE_DIR=1
WORKDIR /opt/duskloc
COPY . .
RUN scripts/install --ros && rm -rf /var/lib/apt/lists/* && install -d -m 1777 /state
ENTRYPOINT ["/opt/duskloc/docker/entrypoint"]
CMD ["ros2", "launch", "duskloc_ros", "localize.launch.py", "map:=/map"]

# CUDA and cuDNN come as wheels. The host needs only NVIDIA's driver and container toolkit.
FROM cpu AS gpu
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN scripts/install --ros --gpu
