"""Keypoints and their descriptors, as mapping and localization both work with them."""
