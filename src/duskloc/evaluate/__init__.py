"""Runs a recording through the pipeline, scores it and reports on it."""
