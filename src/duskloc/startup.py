"""Settings of the whole process, which the command line and the nodes make before their heavy imports."""

import atexit
import gc
import os


def prepare_process() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy, SciPy and FAISS would each start a pool that spins at once
    atexit.register(gc.freeze)  # spares a last collection over every object of every library
