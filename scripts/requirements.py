"""`requirements.py EXTRAS LEFT_OUT` prints what the installed duskloc requires. pip cannot leave a dependency out."""

import sys
from importlib.metadata import requires

from packaging.requirements import Requirement

extras, left_out = ["", *sys.argv[1].split()], sys.argv[2].split()
for requirement in map(Requirement, requires("duskloc") or ()):
    marker, requirement.marker = requirement.marker, None
    if requirement.name not in left_out and (not marker or any(marker.evaluate({"extra": name}) for name in extras)):
        print(requirement)
