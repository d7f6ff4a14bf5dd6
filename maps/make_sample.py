"""Makes the stored map of the current format: `python maps/make_sample.py`. Run it once for each new format."""

from pathlib import Path

from duskloc import load_config, sim
from duskloc.mapping import build_map
from duskloc.maps.manifest import FORMAT

survey = sim.survey(sim.Building(seed=0, rooms=1), sim.pinhole(320, 240), depth=True)
config = load_config("default", {"features": {"method": "sift", "keypoints": 300}})  # no network, so no hash of one
build_map((survey[k] for k in range(3)), Path(__file__).with_name(f"format-{FORMAT}"), config, overwrite=True)
