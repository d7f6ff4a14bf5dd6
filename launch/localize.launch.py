"""Localizes on a live camera: `ros2 launch duskloc_ros localize.launch.py map:=MAP`."""

from pathlib import Path, PurePosixPath

import yaml
from ament_index_python.packages import get_package_share_path
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

CONFIG = get_package_share_path("duskloc_ros") / "config"
LAYOUTS = {
    "single": ["pipeline_node"],
    "separate": ["enhance_node", "features_node", "localize_node"],
    "robot": ["enhance_node", "features_node"],
    "server": ["localize_node"],
}
# Arguments that stand for one parameter. Left empty, they leave it to the parameter file, the preset or the map.
TEXTS = {
    "map": ("map", "The map's folder. Only the layout `robot` can do without."),
    "preset": ("preset", "A preset in place of the map's own settings: default, paper, place or gpu."),
    "enhancer": ("enhance.method", "The enhancement method."),
    "mode": ("localize.mode", "track or single."),
    "image_topic": ("image_topic", "The images, raw or compressed (camera/image_raw); A,B for several cameras."),
    "camera_info_topic": ("camera_info_topic", "The calibration (camera_info beside the images)."),
    "calibration": ("source.calibration", "A calibration file in place of the CameraInfo."),
    "odom_topic": ("odom_topic", "An Odometry topic in place of the odometry on TF."),
    "record": ("record.folder", "A folder to record the frames worth learning from in."),
    "filter_topic": ("filter_topic", "An EKF's Odometry in the map, for map → odom to follow."),
}
SWITCHES = {
    "use_sim_time": ("use_sim_time", "Take the time from /clock."),
    "autostart": ("autostart", "False leaves activation to a lifecycle manager."),
    "planar": ("localize.planar", "Keep the base on the floor."),
    "tf_broadcast": ("tf_broadcast", "Publish map → odom."),
    "answer_as_amcl": ("answer_as_amcl", "Serve amcl/get_state, for Nav2's BasicNavigator."),
    "save_pose": ("save_pose", "Save the pose, and start from it the next time."),
    "reliable_images": ("reliable_images", "Subscribe to the images reliably from the start."),
}


def generate_launch_description() -> LaunchDescription:
    optional = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, (_, text) in (TEXTS | SWITCHES).items()
    ]
    others = {
        "params_file": (str(CONFIG / "duskloc.yaml"), "Parameters of the stages."),
        "extra_params_file": ("", "Parameters laid over those, such as the robot.yaml of `duskloc map build`."),
        "camera_params_file": (str(CONFIG / "camera.yaml"), "Parameters of the camera node."),
        "camera": ("", "A V4L2 device to start the camera node on. Empty when a driver publishes the images."),
        "namespace": ("", "The robot's namespace."),
        "shared_tf": ("false", "Use the global /tf. Otherwise TF goes into the namespace, as with Nav2."),
        "pose_topic": ("duskloc/pose", "Where the fused pose is published."),
        "respawn": ("true", "Restart a node that dies. False ends the launch with it."),
        "rviz": ("false", "Open RViz."),
    }
    return LaunchDescription(
        [
            *optional,
            DeclareLaunchArgument("layout", default_value="single", choices=list(LAYOUTS), description="The nodes."),
            *(DeclareLaunchArgument(name, default_value=v, description=text) for name, (v, text) in others.items()),
            OpaqueFunction(function=nodes),
        ]
    )


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    if given["map"] and not Path(given["map"]).expanduser().is_dir():
        raise RuntimeError(f"map:={given['map']} is not a folder; `duskloc map build` makes a map")
    for name in ("params_file", "extra_params_file", "camera_params_file", "ekf_params_file", "nav2_params_file"):
        if given.get(name) and not Path(given[name]).is_file():  # launch_ros would only warn, and run without it
            raise RuntimeError(f"{name}:={given[name]} is not a file")
    files = [given["params_file"], *(extra(Path(given["extra_params_file"])) if given["extra_params_file"] else ())]
    # Text stays text: launch_ros would read a folder named 2024 as a number.
    chosen = {name: ParameterValue(given[key], value_type=str) for key, (name, _) in TEXTS.items() if given[key]}
    chosen |= {name: is_on(context, key) for key, (name, _) in SWITCHES.items() if given[key]}
    tf = [] if is_on(context, "shared_tf") else [("/tf", "tf"), ("/tf_static", "tf_static")]
    common = {"namespace": given["namespace"], "output": "screen"}
    lasting = {"respawn": True, "respawn_delay": 1.0} if is_on(context, "respawn") else {"on_exit": Shutdown()}

    def node(executable: str, parameters: list, remappings: list) -> Node:
        options = {"parameters": parameters, "remappings": [*tf, *remappings], **common, **lasting}
        return Node(package="duskloc_ros", executable=executable, **options)

    pose = [("duskloc/pose", given["pose_topic"])]
    started = [node(name, [*files, chosen], pose) for name in LAYOUTS[given["layout"]]]
    shared = {name: chosen[name] for name in ("use_sim_time", "autostart") if name in chosen}
    if given["camera"]:
        camera = {"device": ParameterValue(given["camera"], value_type=str), **shared}
        if given["calibration"]:
            camera["source.calibration"] = ParameterValue(given["calibration"].split(",")[0], value_type=str)
        image = given["image_topic"].split(",")[0].strip() or "camera/image_raw"  # the device is the first camera
        info = given["camera_info_topic"].split(",")[0].strip() or str(PurePosixPath(image).with_name("camera_info"))
        topics = [("camera/image_raw", image), ("camera/camera_info", info)]
        started.append(node("camera_node", [given["camera_params_file"], camera], topics))
    if is_on(context, "rviz"):
        view = {"arguments": ["-d", str(CONFIG / "duskloc.rviz")], "remappings": tf}
        clock = [{"use_sim_time": shared.get("use_sim_time", False)}]
        started.append(Node(package="rviz2", executable="rviz2", parameters=clock, **view, **common))
    return started


def extra(file: Path) -> list:
    """It travels with a map, so a calibration that it names lies beside it."""
    parameters = (yaml.safe_load(file.read_bytes()) or {}).get("/**", {}).get("ros__parameters", {})
    if not (names := parameters.get("source.calibration") or parameters.get("source", {}).get("calibration")):
        return [str(file)]
    paths = [file.parent / Path(name).expanduser() for name in (names.split(",") if isinstance(names, str) else names)]
    return [str(file), {"source.calibration": ParameterValue(",".join(map(str, paths)), value_type=str)}]


def is_on(context: LaunchContext, argument: str) -> bool:
    return IfCondition(context.launch_configurations[argument]).evaluate(context)
