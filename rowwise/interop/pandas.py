"""pandas objects are refused: read as arrays they would lose their labels, and be paired up by position."""

from typing import NoReturn

from ..calls.call import Call, Onward
from ..errors import bad_call


def adapt(call: Call, onward: Onward) -> NoReturn:
    message = "rowwise does not take pandas objects, since it would ignore their labels"
    raise bad_call(TypeError, f"{message}: pass .to_numpy(), or keep the labels with xarray.DataArray(frame)")
