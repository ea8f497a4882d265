"""The compiled engine, set up for this process. The source of its modules is in `src/cpu/engine`."""

# ruff: noqa: F401

import os
import threading
from pkgutil import extend_path

from .. import tuning
from ..system import system

# In a checkout this folder hides the installed one, which alone has the compiled modules.
__path__ = extend_path(__path__, __name__)

try:
    from . import blocks, isas, teams
    from .batches import BatchPlan
    from .dealing import Dealer, bounds, columns_of, tally_lengths
    from .isas import IeeeDefaults, Library, compiler_flags, isa, lanes, leaf_columns, shipped_step, supported_isas
    from .plans import KINDS, LARGEST_GROUP, LINE, MOST_FETCHES, STORAGES, Meter, Plan
    from .ragged import new_array, run_ragged
    from .resizing import Resizer
    from .shortcuts import Shortcuts
    from .spelling import MOST_AXES, class_key
    from .teams import choose_threads, force_teams, offered_threads, set_thread_serial, team_record, teams_are_forced
except ImportError as error:
    message = "rowwise's compiled engine cannot be loaded. In a checkout, build it with `pip install .`"
    raise ImportError(f"{message} ({error})") from error


def _refuse_if_stale() -> None:
    import json
    from pathlib import Path

    from ..sources import changed

    installed, checkout = Path(isas.__file__).parent, Path(__file__).parents[3]
    if names := ", ".join(changed(checkout, json.loads((installed / "sources.json").read_bytes()))):
        raise ImportError(
            f"rowwise's compiled engine ({installed}) was built from other code than this checkout has in {names}. "
            "Build it again with `pip install .`"
        )


def _choose_isa() -> None:
    supported = supported_isas()
    wanted = os.environ.get("ROWWISE_ISA") or supported[-1]
    if wanted not in supported:
        raise ValueError(f"ROWWISE_ISA is {wanted!r}, but this machine runs only {', '.join(supported)}")
    isas.use_isa(wanted)


def _start_as_a_forked_child() -> None:
    teams.forbid_threads()  # Workers do not survive a fork, and a team of two would wait for them for ever.
    blocks.hear_signals_on(threading.get_ident())


if os.path.dirname(isas.__file__) != os.path.dirname(__file__):
    _refuse_if_stale()
_choose_isa()
teams.configure_threads(bool(os.environ.get("OMP_NUM_THREADS")), system.processor_quota() or 0, tuning.TUNING.teams)
blocks.hear_signals_on(threading.main_thread().ident or 0)
system.after_fork(_start_as_a_forked_child)
if system.was_forked():
    teams.forbid_threads()
