"""scripts/install, with the real pip and no network, on a project and wheels that hold one line each."""

import os
import shutil
import subprocess
import sys
import venv
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parent.parent
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import glob, shutil
def build_editable(folder, *_, **__):
    return shutil.copy(glob.glob("duskloc-*.whl")[0], folder).rpartition("/")[2]
"""


def wheel(folder: Path, name: str, version: str, module: str, *requires: str) -> Path:
    """Its module holds its name and version."""
    stem = f"{name.replace('-', '_')}-{version}"
    folder.mkdir(exist_ok=True)
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{module}.py": f"print({name!r}, {version!r})",
        f"{stem}.dist-info/METADATA": "\n".join(fields + [f"Requires-Dist: {line}" for line in requires]),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
    }
    with ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as archive:
        for path, text in (files | {f"{stem}.dist-info/RECORD": "".join(f"{path},,\n" for path in files)}).items():
            archive.writestr(path, text)
    return folder / f"{stem}-py3-none-any.whl"


@pytest.fixture
def project(tmp_path: Path) -> Path:
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "backend.py").write_text(BACKEND)
    (tmp_path / "src").mkdir()
    wheel(tmp_path, "duskloc", "1", "duskloc", "onnxruntime", "matplotlib", "onnx", "torch; extra == 'train'")
    for name in ("numpy", "onnxruntime", "matplotlib", "onnx"):
        wheel(tmp_path / "index", name, "1", name)
    venv.create(tmp_path / ".venv", symlinks=True)
    [packages] = tmp_path.glob(".venv/lib/*/site-packages")
    for tool in ("pip", "packaging"):
        for path in Path(distribution(tool).locate_file("")).glob(f"{tool}*"):
            (packages / path.name).symlink_to(path)
    (tmp_path / ".venv/bin/pip").write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n')
    (tmp_path / ".venv/bin/pip").chmod(0o755)
    return tmp_path


def run(project: Path, *command: str) -> subprocess.CompletedProcess:
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "index", "PIP_CONFIG_FILE": os.devnull}
    environment = {"PATH": os.environ["PATH"], "PYTHON": sys.executable, **offline}
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True, timeout=600)


def provider(project: Path, module: str) -> str:
    return run(project, ".venv/bin/python", "-Bc", f"import {module}").stdout.strip()


@pytest.mark.skipif(Path("/opt/ros").exists(), reason="the environment would share the system's packages")
def test_no_working_onnx_runtime_is_removed_and_a_light_install_leaves_libraries_out(project):
    assert run(project, "scripts/install", "--light").returncode == 0
    assert [provider(project, name) for name in ("onnxruntime", "matplotlib", "onnx")] == ["onnxruntime 1", "", ""]

    refused = run(project, "scripts/install", "--gpu")
    assert refused.returncode == 1 and "as it was" in refused.stderr
    assert provider(project, "onnxruntime") == "onnxruntime 1"

    nvidias = wheel(project / "nvidia", "onnxruntime-gpu", "1.5", "onnxruntime")
    assert run(project, "scripts/install", "--light", f"--gpu={nvidias}").returncode == 0
    assert [provider(project, name) for name in ("onnxruntime", "onnx")] == ["onnxruntime-gpu 1.5", "onnx 1"]

    wheel(project / "index", "onnxruntime-gpu", "2", "onnxruntime")
    wheel(project / "index", "numpy", "2", "numpy")
    assert run(project, "scripts/install", "--gpu").returncode == 0
    found = [provider(project, name) for name in ("onnxruntime", "numpy", "matplotlib")]
    assert found == ["onnxruntime-gpu 1.5", "numpy 1", "matplotlib 1"]


def test_an_unknown_option_is_refused():
    result = subprocess.run([ROOT / "scripts/install", "--ross"], capture_output=True, text=True)
    assert result.returncode == 2 and "usage" in result.stderr
