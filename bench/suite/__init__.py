"""The asv suite: the race's cases from commit to commit. In `bench/`: `asv run --python=same --bench softmax`."""

import sys
from pathlib import Path

# Last, so that the rowwise which asv has installed is found before the checkout's.
sys.path.append(str(Path(__file__).parents[2]))
