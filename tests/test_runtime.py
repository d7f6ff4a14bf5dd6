"""Devices, precision and threads. No GPU is needed: these are the paths that a computer without one takes."""

import json
import logging
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

from duskloc import DusklocError, load_config, sim
from duskloc.config.runtime import RuntimeConfig
from duskloc.enhance import make_enhancer
from duskloc.features import Extractor
from duskloc.models import model_path
from duskloc.process import runtime

MODEL = model_path("enhancer")
without_gpu = pytest.mark.skipif(onnxruntime.get_device() != "CPU", reason="ONNX Runtime has a GPU")


@without_gpu
@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_gpu_asked_for_where_there_is_none_fails(cli, tmp_path, survey_folder, device):
    error = cli("enhance", survey_folder, tmp_path / "out", "--device", device, fails=True).error
    assert device in error and not (tmp_path / "out").exists()


@without_gpu
def test_auto_says_what_it_chose(caplog):
    with caplog.at_level(logging.INFO, "duskloc"):
        network = runtime.Network(MODEL, RuntimeConfig(device="auto"))
    assert network.device == "cpu" and "runs on cpu" in caplog.text and runtime.devices_in_use() == {"cpu"}


@without_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_listed_but_does_not_start(monkeypatch, caplog):
    """As with the GPU package and no driver: ONNX Runtime hands back a working session on the CPU."""
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: list(runtime.PROVIDERS.values()))
    for device in ("cuda", "tensorrt"):
        with pytest.raises(DusklocError, match=f"{device} did not start: check the GPU"):
            runtime.Network(MODEL, RuntimeConfig(device=device))
    assert runtime.Network(MODEL, RuntimeConfig(device="auto")).device == "cpu" and "using the CPU" in caplog.text


def test_colliding_packages_are_named(tmp_path, monkeypatch):
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert "pip uninstall" in runtime.collision()


def halved(name, folder):
    path = folder / f"{name}.onnx"
    path.write_bytes(runtime.to_half_precision(model_path(name).read_bytes()))
    assert any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in onnx.load(path).graph.initializer)
    return {"model": path}


def test_the_half_precision_graphs_agree_with_the_full_ones(tmp_path, building):
    frame = sim.drive(building, light="night", frames=1)[0].frame
    enhancers = ({"method": "transformer"} | settings for settings in ({}, halved("enhancer", tmp_path)))
    full, half = (make_enhancer(load_config("default", {"enhance": e}))(frame).image for e in enhancers)
    assert abs(full.astype(int) - half).max() <= 2
    full, half = (Extractor(load_config("default", {"features": f}))(frame) for f in ({}, halved("dusknet", tmp_path)))
    assert full.place @ half.place > 0.99


def test_a_missing_model_and_a_model_of_another_kind(tmp_path):
    with pytest.raises(DusklocError, match="cannot read the model"):
        runtime.Network(tmp_path / "none.onnx", RuntimeConfig())
    with pytest.raises(DusklocError, match="did not run"):
        runtime.Network(MODEL, RuntimeConfig())(np.zeros(3))
    with pytest.raises(DusklocError, match="not an enhancer"):
        make_enhancer(load_config("default", {"enhance": {"method": "transformer", "model": model_path("dusknet")}}))


BUDGET = """
import json, sys, time
import cv2, numpy as np, threadpoolctl
from duskloc import Frame, load_config
from duskloc.enhance import make_enhancer
from duskloc.process.runtime import limit_threads

count = int(sys.argv[1])
limit_threads(count)
import faiss, scipy.linalg  # loaded after the limit was set
enhance = make_enhancer(load_config("default", {"enhance": {"method": "transformer"}, "runtime": {"threads": count}}))
vectors = np.ones((500, 64), np.float32)
def others():
    return time.process_time() - time.thread_time()
time.sleep(0.5)
start = others()
faiss.knn(vectors, vectors, 1)
enhance(Frame(0, np.ones((240, 320), np.uint8)))
worked = others()
time.sleep(0.5)
pools = [cv2.getNumThreads(), faiss.omp_get_max_threads(), *(p["num_threads"] for p in threadpoolctl.threadpool_info())]
print(json.dumps({"pools": pools, "working": worked - start, "resting": others() - worked}))
"""


@pytest.mark.parametrize("count", [1, 2])
def test_several_runtimes_share_one_thread_budget_and_do_not_spin(count):
    """Measured as the CPU time of every thread but the main one, which the machine's load does not change."""
    result = json.loads(subprocess.check_output([sys.executable, "-c", BUDGET, str(count)]))
    assert max(result["pools"]) == count and result["resting"] < 0.02
    assert count > 1 or result["working"] < 0.002
