"""pandas objects are refused: read as arrays they would lose their labels, and be paired up by position."""

from typing import NoReturn

from ..calls.written import Written
from ..errors import bad_call


def run_call(written: Written) -> NoReturn:
    message = "rowwise does not take pandas objects, since it would ignore their labels"
    raise bad_call(TypeError, f"{message}: pass .to_numpy(), or keep the labels with xarray.DataArray(frame)")


explain_call = compile_call = run_call
