"""`slowed.py SECONDS EXECUTABLE ...` runs a real node whose extractor first spends that much CPU time in Python."""

import runpy
import sys
from time import thread_time

from duskloc.features import Extractor

seconds, extract = float(sys.argv[1]), Extractor.__call__


def extract_slowly(self, frame):
    deadline = thread_time() + seconds
    while thread_time() < deadline:
        pass
    return extract(self, frame)


Extractor.__call__ = extract_slowly
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
