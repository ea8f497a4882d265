"""Where the C and CUDA headers that generated code includes are found, and where compiled code is kept."""

import os
from pathlib import Path
from typing import Literal


def headers(target: Literal["simd", "cuda"]) -> Path:
    """The folder of headers: under `src/` in a checkout, and inside the package once it is installed."""
    package = Path(__file__).parent
    installed, checkout = {"simd": ("cpu/include", "src/cpu/simd"), "cuda": ("gpu/include", "src/cuda")}[target]
    return package / installed if (package / installed).is_dir() else package.parent / checkout


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("ROWWISE_CACHE_DIR") or platformdirs.user_cache_dir("rowwise"))
