"""Clouds, recordings, saved graphs, messages and the ray-cast sensors."""
