"""The ways to trace a body, from the most general down. If one fails, a later one may not."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from ..errors import TraceError

if TYPE_CHECKING:
    from .tape import Tape


class TooDeep(TraceError):
    """Python itself can nest calls further than the interpreter can, and go round a loop more often."""


class TooLong(TraceError):
    """The trace has passed a limit, or would never end."""


class Attempt(NamedTuple):
    interprets: bool = True
    is_last: bool = False
    ties_length: bool = False  # Whether `len` gives a real int.
    unrolled: frozenset[Hashable] = frozenset()
    unrolls_all: bool = False  # All that have a static count, that is.

    def may_roll(self, site: Hashable) -> bool:
        return not self.unrolls_all and site not in self.unrolled

    def after(self, tape: "Tape", error: Exception, is_ours: bool) -> "Attempt | None":
        """What to try once this has failed. An error `is_ours` if we raised it on purpose."""
        if self.is_last or isinstance(error, TooLong):
            return None
        if not self.interprets:
            return self._replace(interprets=True)
        if tape.gave_sizes and not self.ties_length:  # Static code may have needed a real number.
            return self._replace(ties_length=True)
        if tape.failed_loop and self.may_roll(tape.failed_loop):
            return self._replace(unrolled=self.unrolled | {tape.failed_loop})
        if tape.has_rolled_static and not self.unrolls_all:  # Static code may have needed what one of them computed.
            return self._replace(unrolls_all=True)
        is_beyond_interpreter = tape.flow and (isinstance(error, TooDeep) or not is_ours)
        return self._replace(interprets=False, is_last=True) if is_beyond_interpreter else None
