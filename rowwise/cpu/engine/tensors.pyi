from collections.abc import Iterable
from typing import Any

import numpy as np

def array_at(address: int, tensor: Any, dtype: np.dtype) -> np.ndarray: ...
def plain_views(
    values: Iterable[Any], kinds: tuple[type, ...], dtypes: dict[Any, np.dtype], records: bool
) -> tuple[Any, ...]: ...
