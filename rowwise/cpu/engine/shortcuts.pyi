from collections.abc import Callable
from typing import Any

import numpy as np

from .plans import Plan
from .resizing import Resizer

class Shortcuts:
    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any], may_write: bool = True) -> Any: ...
    def wants_class(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool: ...
    def remember_class(self, args: tuple[Any, ...], kwargs: dict[str, Any], resizer: Resizer | None) -> None: ...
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
