"""Recall: from a segment to a name and a pose."""
