"""Fusing in a process that is short of something. It only saves time, so it must never be why a call fails."""

import errno
import mmap
import warnings

from ...errors import calling_frame

# Fusing imports modules, which map libraries and keep them. A process with less to spare needs it for its results.
HEADROOM_BYTES = 32 * 2**20
SHORTAGES = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# How a lack of memory, file descriptors, processes, disk or stack shows, in our code or in an import.
ERRORS = (MemoryError, OSError, ImportError, RecursionError)

_has_warned = False


def is_shortage(error: Exception) -> bool:
    """Whether it may pass, and so is no reason to give up on the compiler."""
    return isinstance(error, OSError) and error.errno in SHORTAGES


def is_an_alarm(error: Exception) -> bool:
    """Whether it is the user's, from a signal handler that ran while a call waited. The system's own has a number."""
    return isinstance(error, TimeoutError) and error.errno is None


def check_headroom() -> None:
    try:
        mmap.mmap(-1, HEADROOM_BYTES, access=mmap.ACCESS_COPY).close()
    except OSError:
        raise MemoryError(f"the process has less than {HEADROOM_BYTES >> 20} MB of address space to spare") from None


def report(error: Exception, asked_for: bool) -> None:
    """Warns once in a process, and each time that the user has `asked_for` fusing."""
    global _has_warned
    if asked_for or not _has_warned:
        _has_warned = True
        warn_unfused(error)


def warn_unfused(error: Exception) -> None:
    message = f"rowwise cannot fuse this body, so it runs unfused, with the same results: {str(error) or repr(error)}"
    warnings.warn(message, RuntimeWarning, stacklevel=calling_frame()[1])
