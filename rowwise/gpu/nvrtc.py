"""Compiling CUDA C++ with NVRTC, through the disk cache. It needs no driver."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..resources import cache_folder

MOST_CACHE_BYTES = 256 * 2**20


def cuda_core() -> Any:
    try:
        import cuda.core
        import cuda.core.utils
    except ImportError as error:
        raise ImportError(f"running on the GPU needs the gpu extra: pip install 'rowwise[gpu]' ({error})") from error
    return cuda.core


def options(arch: str, **more: Any) -> Any:
    return cuda_core().ProgramOptions(arch=arch, std="c++17", **more)


def cubin(source: str, arch: str) -> bytes:
    """Machine code for exactly this architecture: an older driver would reject a newer NVRTC's PTX."""
    core = cuda_core()
    key = core.utils.make_program_cache_key(code=source, code_type="c++", options=options(arch), target_type="cubin")
    # A cache folder that cannot be used costs time, but must not stop the call.
    code = None
    with suppress(OSError):
        code = _disk_cache(cache_folder()).get(key)
    if code is None:
        code = bytes(core.Program(source, "c++", options(arch)).compile("cubin").code)
        with suppress(OSError):
            _disk_cache(cache_folder())[key] = code
    return code


@cache
def _disk_cache(folder: Path) -> Any:
    return cuda_core().utils.FileStreamProgramCache(folder / "cuda", max_size_bytes=MOST_CACHE_BYTES)
