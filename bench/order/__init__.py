"""The race of sorting, scans and windows: `python -m bench.order`."""
