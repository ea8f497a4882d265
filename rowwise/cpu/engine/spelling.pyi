from typing import Any

MOST_AXES: int

def class_key(args: tuple[Any, ...], kwargs: dict[str, Any], by_identity: list[Any] | None = None) -> bytes | None: ...
