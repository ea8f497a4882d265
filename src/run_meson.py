"""Runs meson for meson-python. On Windows, whose usual compilers cannot build the steps, it chooses zig's."""

import os
import sys

from mesonbuild.mesonmain import main

if sys.platform == "win32" and "CC" not in os.environ:
    os.environ.update(CC="python-zig cc -mcpu=baseline", AR="python-zig ar")
sys.exit(main())
