# ROS_DISTRO=jazzy MAP=maps/lab docker compose -f docker/compose.yaml up cpu     (or gpu)
name: duskloc

include:
  - path: services.yaml
    project_directory: .. # a relative MAP starts at the repository's root, not in this folder
