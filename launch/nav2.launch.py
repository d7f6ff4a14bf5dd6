"""Nav2 with duskloc in AMCL's place: `ros2 launch duskloc_ros nav2.launch.py map:=MAP grid:=GRID.yaml`."""

from ament_index_python.packages import get_package_share_path
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node, PushRosNamespace
from launch_ros.parameter_descriptions import ParameterValue
from nav2_common.launch import ReplaceString

# Since Kilted, Nav2's parameters hold these words, which only its bringup_launch.py is sure to replace.
ZONES = {"KEEPOUT_ZONE_ENABLED": "use_keepout_zones", "SPEED_ZONE_ENABLED": "use_speed_zones"}


def generate_launch_description() -> LaunchDescription:
    localize = get_package_share_path("duskloc_ros") / "launch" / "localize.launch.py"
    return LaunchDescription(
        [
            DeclareLaunchArgument("map", description="duskloc's map folder."),
            DeclareLaunchArgument("grid", description="The occupancy grid's YAML file, in the same frame."),
            DeclareLaunchArgument("nav2_params_file", default_value="", description="By default, Nav2's own."),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Take the time from /clock."),
            DeclareLaunchArgument("planar", default_value="true", description="Keep the base on the floor."),
            DeclareLaunchArgument("pose_topic", default_value="amcl_pose", description="The fused pose."),
            DeclareLaunchArgument("answer_as_amcl", default_value="true", description="Serve amcl/get_state."),
            *(
                DeclareLaunchArgument(name, default_value="false", description="True if you start its mask's servers.")
                for name in ZONES.values()
            ),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(str(localize))),
            OpaqueFunction(function=nav2),
        ]
    )


def nav2(context: LaunchContext) -> list[GroupAction]:
    """What Nav2's bringup_launch.py starts, less AMCL."""
    given, bringup = context.launch_configurations, get_package_share_path("nav2_bringup")
    clock = {"use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)}
    grid = {"yaml_filename": ParameterValue(given["grid"], value_type=str)}
    # Since Lyrical, navigation_launch.py pushes the namespace too. An absolute one is not doubled by that.
    namespace = f"/{given['namespace'].strip('/')}".rstrip("/")
    words = {word: given[name] for word, name in ZONES.items()} | {"<robot_namespace>": namespace}
    parameters = given["nav2_params_file"] or str(bringup / "params" / "nav2_params.yaml")
    navigation = {"namespace": namespace, "params_file": ReplaceString(parameters, words), "autostart": "true"}
    actions = [
        PushRosNamespace(namespace),
        Node(
            package="nav2_map_server",
            executable="map_server",
            name="map_server",
            parameters=[clock, grid],
            output="screen",
        ),
        Node(
            package="nav2_lifecycle_manager",
            executable="lifecycle_manager",
            name="lifecycle_manager_localization",
            parameters=[clock, {"autostart": True, "node_names": ["map_server"]}],
            output="screen",
        ),
        IncludeLaunchDescription(
            PythonLaunchDescriptionSource(str(bringup / "launch" / "navigation_launch.py")),
            launch_arguments=navigation.items(),
        ),
    ]
    return [GroupAction(actions)]
