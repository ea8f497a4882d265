"""macOS, on Apple's processors."""

import ctypes

from .posix import Posix


def _setting(name: str) -> bytes:
    """As `sysctl` gives it; empty if there is none."""
    value, size = ctypes.create_string_buffer(256), ctypes.c_size_t(256)
    failed = ctypes.CDLL(None).sysctlbyname(name.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0))
    return b"" if failed else value.raw[: size.value]


class MacOS(Posix):
    def cache_sizes(self) -> dict[str, int]:
        """Those of the fast cores. A cluster of them shares a second cache, and no third is reported."""
        names = ("l1dcachesize", "l2cachesize", "cpusperl2")
        first, shared, sharers = (int.from_bytes(_setting(f"hw.perflevel0.{name}"), "little") for name in names)
        if not (first and shared and sharers):
            return {}
        return {"first": first, "second": shared // sharers, "last": shared, "sharers": sharers}

    def processor_features(self) -> bytes:
        return _setting("machdep.cpu.brand_string")

    def own_compiler(self) -> str | None:
        """Every Mac has a `cc`. Without the developer tools, it opens a dialog that offers to install them."""
        import subprocess

        tools = subprocess.run(["/usr/bin/xcode-select", "--print-path"], capture_output=True)
        return None if tools.returncode else super().own_compiler()
