"""Clouds, recordings and saved graphs, in and out."""
