"""pandas in a body: `pd.Series(row)`, and the functions that take a row."""

from . import functions, series  # noqa: F401
