"""The targets, by name. Each is loaded when it is first asked for."""

from ..target import Target


def target_named(name: str | None) -> Target:
    if name == "gpu":
        from ..gpu import target as gpu

        return gpu
    if name not in (None, "cpu"):
        raise ValueError(f"target must be 'cpu' or 'gpu', not {name!r}")
    from ..cpu import target as cpu

    return cpu
