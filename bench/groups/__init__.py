"""Groups, ragged rows and sparse matrices, against their peers. Run it with `python -m bench.groups`."""
