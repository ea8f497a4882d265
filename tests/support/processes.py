"""Running part of a test in a process of its own, for what changes a process for good, or could hang or crash it."""

import os
import subprocess
import sys
from pathlib import Path

# Only a hang takes this long.
PATIENCE_SECONDS = 180


def start(function, *args, **environment):
    """Calls a top-level function of a test module with literal arguments. A variable set to None is removed."""
    # A child that hangs prints its stacks and exits.
    program = (
        f"import faulthandler, runpy; faulthandler.enable(); faulthandler.dump_traceback_later({PATIENCE_SECONDS}, "
        f"exit=True); runpy.run_path({function.__code__.co_filename!r})[{function.__name__!r}](*{args!r})"
    )
    # Its idle threads spin for a while, as a user's do.
    usual = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_WAIT_POLICY": None}
    variables = os.environ | usual | environment
    return subprocess.Popen(
        [sys.executable, "-c", program],
        env={name: str(value) for name, value in variables.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def finish(process):
    """What it printed. It must have succeeded."""
    output, _ = process.communicate(timeout=PATIENCE_SECONDS + 10)
    assert process.returncode == 0, f"exit status {process.returncode}:\n{output}"
    return output


def isolated(function, *args, **environment):
    return finish(start(function, *args, **environment))


def thread_ids():
    return set(os.listdir("/proc/self/task"))


def memory_bytes(kind="VmRSS"):
    """A line of the kernel's report on this process: "VmRSS" is resident memory, and "VmSize" address space."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(kind))
    return 1024 * int(line.split()[1])
