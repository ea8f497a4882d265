import numpy as np

from ..planning.batches import Windows
from .batches import BatchPlan

def run_ragged(
    plans: list[tuple[BatchPlan, int]],
    in_place: range,
    windows: Windows,
    offsets: np.ndarray,
    order: np.ndarray | None,
    arguments: list[np.ndarray],
    results: list[np.ndarray],
    packings: list[tuple[int, int, int]],
    slots: np.ndarray,
    dims: np.ndarray,
    threads: int,
    expected_seconds: float,
) -> None: ...
def new_array(shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype) -> np.ndarray: ...
