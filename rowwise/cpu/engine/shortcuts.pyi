from collections.abc import Callable
from typing import Any

import numpy as np

from .plans import Plan

class Shortcuts:
    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any], may_write: bool = True) -> Any: ...
    def remember(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        plan: Plan,
        sources: list[int | np.ndarray],
        static_floats: list[tuple[int, float]],
        out_position: int,
        pack: Callable[[list[Any]], Any] | None,
    ) -> None: ...
