"""Plays a recording through the nodes, then exits: `ros2 launch duskloc_ros replay.launch.py map:=MAP bag:=BAG`."""

from ament_index_python.packages import get_package_share_path
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue


def generate_launch_description() -> LaunchDescription:
    arguments = {
        "recording": ("bag", str),
        "rate": ("rate", float),
        "loop": ("loop", bool),
        "source.image_topic": ("bag_topic", str),
    }
    player = {
        name: ParameterValue(LaunchConfiguration(key), value_type=kind) for name, (key, kind) in arguments.items()
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument("map", description="The map's folder."),
            DeclareLaunchArgument("bag", description="A bag, a video or a folder of images."),
            DeclareLaunchArgument("bag_topic", default_value="", description="Its image topic, or a list of them."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Speed; 0 waits for each answer."),
            DeclareLaunchArgument("loop", default_value="false", description="Play it for ever."),
            OpaqueFunction(function=stages),
            Node(
                package="duskloc_ros",
                executable="camera_node",
                namespace=LaunchConfiguration("namespace"),
                parameters=[
                    LaunchConfiguration("camera_params_file"),
                    {"clock": True, "wait_for_localizer": True, **player},
                ],
                remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
                output="screen",
                on_exit=Shutdown(),
            ),
        ]
    )


def stages(context: LaunchContext) -> list[IncludeLaunchDescription]:
    localize = get_package_share_path("duskloc_ros") / "launch" / "localize.launch.py"
    # A replay neither starts from the robot's saved pose nor overwrites it.
    replaying = {"use_sim_time": "true", "save_pose": "false", "reliable_images": "true", "respawn": "false"}
    # The player publishes under its own names, whatever the parameter file says of the robot's camera.
    replaying |= {"image_topic": "camera/image_raw", "camera_info_topic": "camera/camera_info", "shared_tf": "false"}
    topics = context.launch_configurations["bag_topic"].split(",")
    if len(names := [topic.strip(" /").removesuffix("/compressed") for topic in topics]) > 1:
        replaying["image_topic"] = ",".join(names)
        replaying["camera_info_topic"] = ",".join(f"{name}/camera_info" for name in names)
    return [IncludeLaunchDescription(PythonLaunchDescriptionSource(str(localize)), launch_arguments=replaying.items())]
