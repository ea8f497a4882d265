"""All that differs between operating systems in Python. `src/cpu/system` is the same for C."""

import sys

from .base import System

system: System
if sys.platform == "win32":
    from .windows import Windows

    system = Windows()
elif sys.platform == "darwin":
    from .macos import MacOS

    system = MacOS()
else:
    from .linux import Linux

    system = Linux()
