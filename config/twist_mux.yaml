# Add this to twist_mux's parameters. It holds back inputs of a priority under 100 while there is no map → odom.
/**:
  ros__parameters:
    locks:
      localization:
        topic: duskloc/lock
        timeout: 0.5 # it comes at 10 Hz, so a node that has died locks too
        priority: 100 # a joystick at 100 can still drive the robot out
