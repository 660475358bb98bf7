"""Fitting the scores of segmentation to ray-cast clutter: `make weights`."""
