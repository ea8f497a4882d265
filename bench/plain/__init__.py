"""The race of bodies with loops, guards and masks: `python -m bench.plain`."""
