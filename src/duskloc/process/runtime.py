"""Every network runs through here: one choice of device, one budget of threads."""

import hashlib
import logging
import os
from importlib.metadata import distributions
from pathlib import Path
from weakref import WeakSet

import cv2
import numpy as np
import onnxruntime
from threadpoolctl import threadpool_limits

from duskloc.config.runtime import RuntimeConfig
from duskloc.errors import DusklocError

log = logging.getLogger(__name__)

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}
# Sums over a whole image overflow half precision, and a dark pixel's square underflows it.
FULL_PRECISION = ["ReduceSum", "ReduceMean", "ReduceL2", "Pow", "Sqrt", "Div", "Reciprocal", "Log", "Exp"]

_networks: "WeakSet[Network]" = WeakSet()


class Network:
    """An ONNX model, ready to run. Thread-safe."""

    def __init__(self, path: Path, config: RuntimeConfig) -> None:
        try:
            model = path.read_bytes()
        except OSError as error:
            raise DusklocError(f"cannot read the model {path}: {error.strerror}") from error
        self.digest = hashlib.sha256(model).hexdigest()[:12]
        try:
            self.device, self._session = _open(model, config)
        except DusklocError:
            raise
        except Exception as error:  # ONNX Runtime's exceptions share no base but this
            raise DusklocError(f"{path} is not a usable ONNX model: {_first_line(error)}") from error
        self._path = path
        self._inputs = [node.name for node in self._session.get_inputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        _networks.add(self)
        log.info("%s runs on %s", path.name, self.device)

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        try:
            return self._session.run(None, dict(zip(self._inputs, inputs, strict=True)))
        except Exception as error:
            raise DusklocError(f"{self._path} did not run on {self.device}: {_first_line(error)}") from error


def devices_in_use() -> set[str]:
    """Where this process's networks run."""
    return {network.device for network in list(_networks)}


def limit_threads(count: int) -> None:
    """Bound the pools of OpenCV and OpenMP (FAISS), those loaded and those to come.

    The stages use one pool at a time, so the bound holds for all together. A `Network` takes its own from its config.
    BLAS gets one thread: its idle ones spin, on the cores that the next stage needs.
    """
    os.environ.update(OMP_NUM_THREADS=str(count), OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")
    cv2.setNumThreads(count)
    threadpool_limits({"openmp": count, "blas": 1})


def collision() -> str:
    """What to do when the CPU and GPU packages, which write the same files, are both installed. Otherwise empty."""
    if not all(next(iter(distributions(name=name)), None) for name in ("onnxruntime", "onnxruntime-gpu")):
        return ""
    return (
        "onnxruntime and onnxruntime-gpu overwrite each other; run "
        "`pip uninstall -y onnxruntime && pip install --force-reinstall --no-deps onnxruntime-gpu`"
    )


def to_half_precision(model: bytes) -> bytes:
    """The model with float16 inside and the same inputs and outputs. A quantized model is left as it is."""
    import onnx
    from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16

    graph = onnx.load_from_string(model)
    if any("Quantize" in node.op_type for node in graph.graph.node):
        return model
    blocked = DEFAULT_OP_BLOCK_LIST + FULL_PRECISION
    return convert_float_to_float16(graph, keep_io_types=True, op_block_list=blocked).SerializeToString()


def _open(model: bytes, config: RuntimeConfig) -> tuple[str, onnxruntime.InferenceSession]:
    if config.device in ("cuda", "tensorrt"):
        return config.device, _gpu_session(model, config.device, config)
    if config.device == "auto" and PROVIDERS["cuda"] in onnxruntime.get_available_providers():
        try:
            return "cuda", _gpu_session(model, "cuda", config)
        except DusklocError as error:
            log.warning("using the CPU: %s", error)
    elif config.device == "auto" and (remedy := collision()):
        log.warning("using the CPU: %s", remedy)
    return "cpu", _session(model, [PROVIDERS["cpu"]], config)


def _gpu_session(model: bytes, device: str, config: RuntimeConfig) -> onnxruntime.InferenceSession:
    provider = PROVIDERS[device]
    if provider not in onnxruntime.get_available_providers():
        remedy = collision() or "install duskloc's `gpu` extra, or set runtime.device to auto"
        raise DusklocError(f"runtime.device is {device}, but this ONNX Runtime is built without it: {remedy}")
    # The default searches every convolution algorithm anew for each image size.
    providers: list = [(PROVIDERS["cuda"], {"cudnn_conv_algo_search": "HEURISTIC"})]
    try:
        if hasattr(onnxruntime, "preload_dlls"):  # from 1.21: finds CUDA and cuDNN that pip installed
            onnxruntime.preload_dlls()
        if device == "tensorrt":
            providers.insert(0, (provider, {"trt_fp16_enable": config.half_precision}))
        elif config.half_precision:
            model = to_half_precision(model)
        session = _session(model, providers, config)
    except Exception as error:
        raise DusklocError(f"{device} did not start: {_first_line(error)}") from error
    if provider not in session.get_providers():  # ONNX Runtime only warns, and carries on without it
        raise DusklocError(f"{device} did not start: check the GPU, its driver and its libraries with nvidia-smi")
    return session


def _session(model: bytes, providers: list, config: RuntimeConfig) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = config.threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # failures arrive as exceptions
    session = onnxruntime.InferenceSession(model, options, providers=providers)
    session.disable_fallback()  # or a GPU that fails later would be swapped for the CPU unannounced
    return session


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
