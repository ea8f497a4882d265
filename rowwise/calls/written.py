"""A call as its kernel received it, which is what is handed to the code for another library's arrays."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .arguments import Call
from .traces import Traces

if TYPE_CHECKING:
    from ..dispatch.kernels import Kernel


class Written(NamedTuple):
    kernel: "Kernel"  # Call it again, with other arrays, to pass the work on.
    traces: Traces
    # Binds as the kernel does, so a built-in broadcasts its arguments. `traces.parameters.bind` touches no array.
    bind: Callable[[tuple[Any, ...], dict[str, Any]], Call]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def body(self) -> Callable[..., Any]:
        return self.kernel.body

    @property
    def values(self) -> tuple[Any, ...]:
        """Everything that the caller wrote. An argument's `origin` is a position in it."""
        return (*self.args, *self.kwargs.values())

    def with_values(self, values: list[Any]) -> "Written":
        """The call, spelled the same, with other `values`."""
        count = len(self.args)
        return self._replace(args=tuple(values[:count]), kwargs=dict(zip(self.kwargs, values[count:], strict=True)))
