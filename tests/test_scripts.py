"""The install scripts and the Docker files, as far as they can be checked without a Docker engine."""

import json
import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent
SCRIPTS = [
    *(f"scripts/{name}" for name in ("activate", "demo", "install", "isolated", "test", "test-oldest")),
    ".ci/run",
]


@pytest.mark.parametrize(
    "command", [["shellcheck", *SCRIPTS, "docker/entrypoint"], ["hadolint", "docker/Dockerfile"]], ids=lambda c: c[0]
)
def test_linter_is_content(command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_compose_builds_targets_that_exist_from_files_that_exist():
    dockerfile = (ROOT / "docker/Dockerfile").read_text()
    for service in yaml.safe_load((ROOT / "docker/services.yaml").read_text())["services"].values():
        assert f" AS {service['build']['target']}\n" in dockerfile
    kept = [line[1:] for line in (ROOT / "docker/Dockerfile.dockerignore").read_text().split() if line[0] == "!"]
    assert kept and all((ROOT / path).exists() for path in kept)


def compose(**variables):
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(command[0]) or subprocess.run([*command, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed")
    command += ["-f", "docker/compose.yaml", "config", "--format", "json"]
    return subprocess.run(
        command, cwd=ROOT, env={"PATH": os.environ["PATH"], **variables}, capture_output=True, text=True
    )


@pytest.mark.parametrize("folder", ["maps/format-1", "./maps/format-1", "maps", str(ROOT / "maps")])
def test_compose_takes_the_robots_map_distribution_and_middleware(folder):
    robot = {"RMW_IMPLEMENTATION": "rmw_zenoh_cpp", "ZENOH_SESSION_CONFIG_URI": "/etc/z.json5", "ROS_DOMAIN_ID": "7"}
    service = json.loads(compose(MAP=folder, ROS_DISTRO="humble", **robot).stdout)["services"]["cpu"]
    mounts = {volume["target"]: volume["source"] for volume in service["volumes"]}
    assert Path(mounts["/map"]) == ROOT / folder and mounts["/etc/z.json5"] == "/etc/z.json5"
    assert {name: value for name, value in service["environment"].items() if value is not None} == robot | {
        "HOME": "/state"
    }
    assert (Path(service["build"]["context"]), service["build"]["args"]["ROS_DISTRO"]) == (ROOT, "humble")


def test_compose_guesses_no_distribution():
    assert "set ROS_DISTRO" in compose(MAP="maps").stderr


@pytest.mark.parametrize(
    ("uri", "starts"), [("", True), ("<CycloneDDS/>", True), (f"file://{__file__}", True), ("file:///gone.xml", False)]
)
def test_the_container_does_not_start_without_the_middlewares_settings(uri, starts):
    environment = {"PATH": os.environ["PATH"], "CYCLONEDDS_URI": uri}
    result = subprocess.run([ROOT / "docker/entrypoint", "true"], env=environment, capture_output=True, text=True)
    assert (result.returncode == 0) == starts and ("ROS_CONFIG" in result.stderr) != starts


def test_package_xml_names_every_package_that_the_nodes_import_or_the_launch_files_start():
    package = ROOT / "ros2_ws/src/duskloc_ros"
    code = "".join(file.read_text() for file in [*package.rglob("*.py"), *ROOT.glob("launch/*.py")])
    used = re.findall(r'(?:package=|share_path\()"(\w+)"', code)
    used += re.findall(r"from (\w+_(?:msgs|srvs|interfaces)|nav2_\w+|launch\w*)[. ]", code)
    assert "nav2_bringup" in used
    assert set(used) - set(re.findall(r"<(?:exec_depend|name)>(\w+)<", (package / "package.xml").read_text())) == set()


def test_the_node_parameter_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/node_parameters.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run `python docs/node_parameters.py`"
