"""The files that generated code depends on, and the folder that it is cached in."""

import os
from pathlib import Path
from typing import Literal

PACKAGE = Path(__file__).parent


def headers(target: Literal["simd", "cuda"]) -> Path:
    """The folder of headers: under `src/` in a checkout, and inside the package once it is installed."""
    installed, checkout = {"simd": ("cpu/include", "src/cpu/simd"), "cuda": ("gpu/include", "src/cuda")}[target]
    return PACKAGE / installed if (PACKAGE / installed).is_dir() else PACKAGE.parent / checkout


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("ROWWISE_CACHE_DIR") or platformdirs.user_cache_dir("rowwise", appauthor=False))
