"""What every node is built on: the process, the lifecycle, parameters, diagnostics and the worker thread."""
