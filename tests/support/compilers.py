"""A stand-in for the user's C compiler, which counts its runs."""

import os
import shlex
from unittest import mock

REAL = f'exec {os.environ.get("CC") or "cc"} "$@"'


class Compiler:
    """A shell script that logs a line, then does `action`. `command` is what to put in `CC`."""

    def __init__(self, folder, action=REAL):
        script, self._log = folder / "compiler", folder / "compiler.log"
        self._log.touch()
        script.write_bytes(os.fsencode(f"#!/bin/sh\necho $$ >> {shlex.quote(str(self._log))}\n{action}\n"))
        script.chmod(0o700)
        self.command = shlex.quote(str(script))

    @property
    def process_ids(self):
        return [int(line) for line in self._log.read_text().split()]

    @property
    def runs(self):
        return len(self.process_ids)


class CountedBuilds:
    """The same on Windows, which runs no shell script: it counts the runs that this process starts."""

    command = os.environ.get("CC", "")

    def __init__(self, monkeypatch):
        from rowwise.cpu.runtime import toolchain

        self._build = mock.Mock(wraps=toolchain.Build)
        monkeypatch.setattr(toolchain, "Build", self._build)

    @property
    def runs(self):
        return self._build.call_count
