"""Planes, objects and their tracks, read from the graph in view."""
