from collections.abc import Callable
from typing import Any

import numpy as np

def array_at(address: int, tensor: Any, dtype: np.dtype) -> np.ndarray: ...

class Repeats:
    def __init__(
        self,
        torch: Any,
        kinds: tuple[type, ...],
        dtypes: dict[Any, np.dtype],
        is_any_watching: Callable[[], bool],
        in_our_words: Callable[..., dict[str, Any] | None],
        wrapped: Callable[..., Any],
    ) -> None: ...
    def run(self, traces: Any, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
