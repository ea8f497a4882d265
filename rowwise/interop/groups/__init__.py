"""Calls with `offsets=` or `by=`. This adapter only finds the groups, which the one for the arrays' library then uses.

labels   reads offsets and labels from any library
host     runs NumPy arrays
buckets  runs the groups of each length as one dense call, where a library must see every step
"""

from typing import Any

from ...calls.call import Call, Onward
from ...errors import bad_call
from .labels import groups_by, groups_from_offsets


def adapt(call: Call, onward: Onward) -> Any:
    offsets, by = call.options.offsets, call.options.by
    if offsets is not None and by is not None:
        raise bad_call(ValueError, "give offsets= or by=, not both")
    if by is None:
        return onward(call.with_options(offsets=groups_from_offsets(offsets)))
    return onward(call.with_options(by=groups_by(by)))
