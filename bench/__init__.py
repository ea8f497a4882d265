"""Benchmarks. Run each from the root of the repository, as `python -m bench.race`."""
