# robot_localization's filter in the map's frame. Something else publishes odom → base_link.
/**:
  ros__parameters:
    frequency: 30.0
    two_d_mode: true
    map_frame: map
    odom_frame: odom
    base_link_frame: base_link
    world_frame: map
    publish_tf: false # duskloc broadcasts this filter's pose, and only while it can be trusted

    # A fix is stamped at its image's capture, so it arrives after newer odometry.
    smooth_lagged_data: true
    history_length: 1.0

    # Each list is x y z, roll pitch yaw, then their rates, then the linear accelerations.
    odom0: odom
    odom0_config: [false, false, false, false, false, false, true, true, false, false, false, true, false, false, false]

    # The raw fixes. duskloc/pose already has the odometry in it, which would then count twice.
    pose0: duskloc/fix
    pose0_config: [true, true, false, false, false, true, false, false, false, false, false, false, false, false, false]
    pose0_differential: false
