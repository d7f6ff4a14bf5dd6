# Copy this file, uncomment what differs on your robot, and launch with params_file:=COPY.
# docs/node-parameters.md lists the nodes' parameters, and docs/parameters.md those in sections.
# What is not set here comes from the map, or from the preset.

# Every stage, in one process or several.
/**:
  ros__parameters:
    odom_frame_id: odom
    base_frame_id: base_link
    # image_topic: camera/image_raw
    # image_topic: [front/image_raw, rear/image_raw]
    # record: {folder: ~/drives, megabytes: 1000}
    # transform_tolerance: 1.0
    # set_initial_pose: true
    # initial_pose: {x: 0.0, y: 0.0, yaw: 0.0}
    # localize: {planar: true}
    # features: {mask: /path/to/mask.png}
    # runtime: {threads: 2}
