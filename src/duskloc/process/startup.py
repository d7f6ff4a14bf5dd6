"""Settings of the whole process, made before the heavy imports."""

import atexit
import gc
import os
import sys
import warnings

NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_XET_TELEMETRY_ENABLED": "false"}


def switch_off_telemetry() -> None:
    """Runs when the package is imported, because each library reads its variable once, as it loads."""
    if (runtime := sys.modules.get("onnxruntime")) and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        runtime.disable_telemetry_events()
        warnings.warn(
            "onnxruntime was imported before duskloc, and may have reported its start to Microsoft; "
            "import duskloc first, or set ORT_DISABLE_TELEMETRY=1",
            stacklevel=3,
        )
    if hub := sys.modules.get("huggingface_hub.constants"):
        vars(hub).update(HF_HUB_DISABLE_TELEMETRY=True)
    os.environ.update(NO_TELEMETRY)


def prepare_process() -> None:
    """For the command line and the nodes, which own their process."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy, SciPy and FAISS would each start a pool that spins at once
    atexit.register(gc.freeze)  # spares a last collection over every object of every library
