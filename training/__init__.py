"""Fitting the scores of segmentation to ray-cast clutter: `make weights`."""

import sys
from pathlib import Path

# The tests and the benchmarks judge a grasp in the same way.
sys.path.append(str(Path(__file__).parents[1] / 'test' / 'support'))
