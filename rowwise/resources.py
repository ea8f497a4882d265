"""The files that generated code depends on, and the folder that it is cached in."""

import os
import zlib
from pathlib import Path
from typing import Literal

PACKAGE = Path(__file__).parent


def headers(target: Literal["simd", "cuda"]) -> Path:
    """The folder of headers: under `src/` in a checkout, and inside the package once it is installed."""
    installed, checkout = {"simd": ("cpu/include", "src/cpu/simd"), "cuda": ("gpu/include", "src/cuda")}[target]
    return PACKAGE / installed if (PACKAGE / installed).is_dir() else PACKAGE.parent / checkout


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("ROWWISE_CACHE_DIR") or platformdirs.user_cache_dir("rowwise"))


def generator_digest() -> int:
    """Identifies the modules that must match the compiled engine: those behind a step's key, and the plan's format."""
    modules = ("ir/optable.py", "cpu/codegen/steps.py", "cpu/codegen/loops.py", "cpu/planning/tables.py")
    return zlib.crc32(b"".join((PACKAGE / module).read_bytes() for module in modules))
