"""Steps that the wheel does not have, from the disk cache or the user's C compiler."""

import hashlib
import os
import platform
import sysconfig
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from ...resources import headers
from .. import engine
from ..codegen.source import source_file
from ..codegen.steps import AnyStep
from ..system import system
from . import disk, shortage, toolchain

# How long a compiler may take: this, and ten times what was expected.
PATIENCE_SECONDS = 10
# A compiler that builds for this very processor may choose wider vectors than the engine has.
SAME_LANES = '_Static_assert(RW_LANES == {lanes}, "the flags in CC choose another ISA than rowwise is using");\n'

# The values of CC that have failed. Such a compiler is not tried, or warned of, again unless the user asks.
_failed: set[str | None] = set()


@cache
def _platform() -> bytes:
    """All that a library depends on besides its own source."""
    # Machines may share a cache folder, and `CC` may say -march=native.
    processor = sysconfig.get_platform(), system.processor_features()
    facts = repr((processor, platform.libc_ver(), engine.compiler_flags())).encode()
    included = (path.read_bytes() for path in sorted(headers("simd").glob("*.h")))
    return hashlib.sha256(b"".join([facts, *included])).digest()


class Batch:
    """Steps that are compiled, cached and loaded as one library."""

    def __init__(self, steps: Sequence[AnyStep]) -> None:
        self._steps = {f"step{number}": step for number, step in enumerate({s.key: s for s in steps}.values())}
        self._source = source_file(self._steps) + SAME_LANES.format(lanes=engine.lanes())
        compiler = os.fsencode(os.environ.get("CC", ""))
        self._name = hashlib.sha256(_platform() + compiler + self._source.encode()).hexdigest()
        self.addresses: dict[str, int] = {}
        self.build: toolchain.Build | None = None  # While the compiler is at work.

    def load_from_disk(self) -> bool:
        with suppress(OSError):
            if library := disk.read(self._name):
                self._load(library)
                return True
        return False

    def compile(self, expected_seconds: float, asked_for: bool, wait: float) -> bool:
        """Starts the compiler unless it is at work, and says whether the steps were loaded within `wait` seconds.

        A compiler that fails is warned of. So is the lack of one, if the user has `asked_for` fusing.
        """
        compiler, build, self.build = os.environ.get("CC"), self.build, None
        if compiler in _failed and not asked_for:
            return False
        tempfile.gettempdir()  # If there is none to be had, that is no fault of the compiler's.
        try:
            if build is None or build.owner != os.getpid():
                build = toolchain.Build(self._source, engine.compiler_flags(), PATIENCE_SECONDS + 10 * expected_seconds)
            if (library := build.library(wait)) is None:
                self.build = build
                return False
            self._load(library)
        except (toolchain.CompilerError, OSError) as error:
            if shortage.is_shortage(error) or shortage.is_an_alarm(error):
                raise
            is_news = compiler not in _failed and not isinstance(error, toolchain.NoCompilerError)
            _failed.add(compiler)
            if asked_for or is_news:
                shortage.warn_unfused(error)
            return False
        disk.write(self._name, library)
        return True

    def _load(self, library: bytes) -> None:
        with system.loadable_copy(library) as copy:
            self._library = engine.Library(os.fsencode(copy))
        self.addresses = {step.key: self._library.address(name) for name, step in self._steps.items()}
