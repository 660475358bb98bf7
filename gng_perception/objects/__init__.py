"""Segmenting the graph into objects, and tracking them."""
