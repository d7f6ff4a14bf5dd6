"""`launcher.py FILE NAME:=VALUE ...` does what `ros2 launch duskloc_ros` does, where there is no `ros2` command."""

import signal
import sys

from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
source = PythonLaunchDescriptionSource(str(get_package_share_path("duskloc_ros") / "launch" / sys.argv[1]))
arguments = [tuple(word.split(":=")) for word in sys.argv[2:]]
service = LaunchService()
service.include_launch_description(LaunchDescription([IncludeLaunchDescription(source, launch_arguments=arguments)]))
sys.exit(service.run())
