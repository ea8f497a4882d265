"""The one exception that rowwise adds to Python's."""


class TraceError(Exception):
    """A body did something that cannot be traced. The message gives its line, and what to write instead."""

    __module__ = "rowwise"
