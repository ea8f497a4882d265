"""Loading the compiled engine, and setting it up for this process."""

import os

from ..resources import generator_digest
from . import machine

try:
    from . import _engine as engine
except ImportError as error:
    message = "rowwise's compiled engine cannot be loaded. In a checkout, build it with `pip install .`"
    raise ImportError(f"{message} ({error})") from error

if engine.generator_digest() != generator_digest():
    raise ImportError(
        f"rowwise's compiled engine ({engine.__file__}) was built from another op table or step generator "
        "than the Python source that is running. Build it again with `pip install .`"
    )


def _choose_isa() -> None:
    supported = engine.supported_isas()
    wanted = os.environ.get("ROWWISE_ISA") or supported[-1]
    if wanted not in supported:
        raise ValueError(f"ROWWISE_ISA is {wanted!r}, but this machine runs only {', '.join(supported)}")
    engine.use_isa(wanted)


_choose_isa()
engine.configure_threads(obeys_openmp=bool(os.environ.get("OMP_NUM_THREADS")), quota=machine.processor_quota() or 0)
# OpenMP's threads do not survive a fork, and a team of two would wait for them for ever.
os.register_at_fork(after_in_child=engine.forbid_threads)
if machine.was_forked():
    engine.forbid_threads()

__all__ = ["engine"]
