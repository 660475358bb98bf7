"""Errors that callers tell from other bad input."""


class Unreadable(ValueError):
    """A part of a recording is damaged."""
