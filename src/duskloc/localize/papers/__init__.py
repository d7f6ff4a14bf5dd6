"""Localizers that answer as the papers do: with the pose of the most similar keyframe."""
