"""Errors that callers need to distinguish from other bad input."""


class Unreadable(ValueError):
    """A part of a recording is damaged."""
