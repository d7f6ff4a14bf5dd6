"""map → odom smoothed by robot_localization: `ros2 launch duskloc_ros ekf.launch.py map:=MAP`."""

from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue


def generate_launch_description() -> LaunchDescription:
    share = get_package_share_path("duskloc_ros")
    localize = PythonLaunchDescriptionSource(str(share / "launch" / "localize.launch.py"))
    clock = {"use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)}
    return LaunchDescription(
        [
            DeclareLaunchArgument("map", description="The map's folder."),
            DeclareLaunchArgument("ekf_params_file", default_value=str(share / "config" / "ekf.yaml")),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Take the time from /clock."),
            IncludeLaunchDescription(localize, launch_arguments=[("filter_topic", "odometry/map")]),
            Node(
                package="robot_localization",
                executable="ekf_node",
                name="ekf_map",
                namespace=LaunchConfiguration("namespace"),
                # It would broadcast from the origin before the first fix, and on while the robot is lost.
                parameters=[LaunchConfiguration("ekf_params_file"), clock, {"publish_tf": False}],
                remappings=[("/tf", "tf"), ("/tf_static", "tf_static"), ("odometry/filtered", "odometry/map")],
                output="screen",
            ),
        ]
    )
