"""Linux, which tells of the machine in files."""

import math
import os
from contextlib import suppress

from .posix import Posix

CGROUPS = "/sys/fs/cgroup"
CACHE_REPORTS = "/sys/devices/system/cpu/cpu0/cache"


def _read(*path: str) -> str:
    try:
        with open(os.path.join(*path), "rb") as file:
            return os.fsdecode(file.read())  # The name of a process, or of a cgroup, can be any bytes.
    except OSError:
        return ""


class Linux(Posix):
    def cache_sizes(self) -> dict[str, int]:
        sizes = {}
        for number in range(4):
            folder = os.path.join(CACHE_REPORTS, f"index{number}")
            level, size = _read(folder, "level"), _read(folder, "size").strip()
            if size.endswith("K") and not _read(folder, "type").startswith("Instruction"):
                sizes[("first", "second", "last")[min(int(level), 3) - 1]] = int(size[:-1]) * 1024
                if int(level) >= 3 and (processors := _read(folder, "shared_cpu_map")):
                    sizes["sharers"] = int(processors.replace(",", ""), 16).bit_count()
        return sizes

    def processor_features(self) -> bytes:
        with suppress(OSError), open("/proc/cpuinfo", "rb") as lines:
            return next((line for line in lines if line.startswith((b"flags", b"Features"))), b"")
        return b""

    def processor_quota(self, membership: str = "/proc/self/cgroup", root: str = CGROUPS) -> int | None:
        """What the tightest cgroup above this process pays for, rounded up."""
        quotas = []
        for line in _read(membership).splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            names = [name for name in path.split("/") if name]
            for folder in (os.path.join(root, controllers, *names[:depth]) for depth in range(len(names) + 1)):
                files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
                words = [word for name in files for word in _read(folder, name).split()]
                if len(words) == 2 and words[0].isdigit():
                    quotas.append(math.ceil(int(words[0]) / int(words[1])))
        return min(quotas, default=None)

    def was_forked(self) -> bool:
        forked_without_exec = 0x40
        fields = _read("/proc/self/stat").rpartition(")")[2].split()
        return bool(fields and int(fields[6]) & forked_without_exec)
