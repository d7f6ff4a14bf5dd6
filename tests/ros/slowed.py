"""`slowed.py SECONDS EXECUTABLE ...` runs a real node whose extractor also keeps the interpreter busy that long."""

import runpy
import sys
from time import monotonic

from duskloc.features import Extractor

seconds, extract = float(sys.argv[1]), Extractor.__call__


def extract_slowly(self, frame):
    deadline = monotonic() + seconds
    while monotonic() < deadline:
        pass
    return extract(self, frame)


Extractor.__call__ = extract_slowly
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
