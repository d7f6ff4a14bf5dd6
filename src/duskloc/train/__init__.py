"""Training of the networks that ship. Needs the `train` extra."""
