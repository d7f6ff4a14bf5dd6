"""The install scripts and the Docker files, as far as they can be checked without a Docker engine."""

import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent
SCRIPTS = [*(f"scripts/{name}" for name in ("activate", "demo", "install", "isolated", "test")), ".ci/run"]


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
    for service in yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"].values():
        assert f" AS {service['build']['target']}\n" in dockerfile
    kept = [line[1:] for line in (ROOT / "docker/Dockerfile.dockerignore").read_text().split() if line[0] == "!"]
    assert kept and all((ROOT / path).exists() for path in kept)


def test_install_refuses_an_unknown_option():
    result = subprocess.run([ROOT / "scripts/install", "--ross"], capture_output=True, text=True)
    assert result.returncode == 2 and "usage" in result.stderr


def test_the_node_parameter_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/node_parameters.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run `python docs/node_parameters.py`"
