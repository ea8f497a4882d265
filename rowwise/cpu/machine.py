"""What this process may use of the machine: its caches and its share of the processors."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

KIB, MIB = 2**10, 2**20
CGROUPS = Path("/sys/fs/cgroup")
CACHE_REPORTS = Path("/sys/devices/system/cpu/cpu0/cache")


class Caches(NamedTuple):
    """In bytes. The defaults stand where the system does not tell."""

    first: int = 32 * KIB
    second: int = 512 * KIB
    last: int = 16 * MIB
    sharers: int = 2**16  # The processors that share one last cache. A large machine has several.


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())  # The name of a process, or of a cgroup, can be any bytes.
    except OSError:
        return ""


@cache
def caches() -> Caches:
    sizes = {}
    for number in range(4):
        folder = CACHE_REPORTS / f"index{number}"
        level, size = _read(folder / "level"), _read(folder / "size").strip()
        if size.endswith("K") and not _read(folder / "type").startswith("Instruction"):
            sizes[Caches._fields[min(int(level), 3) - 1]] = int(size[:-1]) * KIB
            if int(level) >= 3 and (processors := _read(folder / "shared_cpu_map")):
                sizes["sharers"] = int(processors.replace(",", ""), 16).bit_count()
    return Caches(**sizes)


def processor_features() -> bytes:
    with suppress(OSError), open("/proc/cpuinfo", "rb") as lines:
        return next((line for line in lines if line.startswith((b"flags", b"Features"))), b"")
    return b""


def processor_quota(membership: Path = Path("/proc/self/cgroup"), root: Path = CGROUPS) -> int | None:
    """The processors that the tightest cgroup above this process pays for, rounded up."""
    quotas = []
    for line in _read(membership).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        for folder in (root / controllers / part for part in (group, *group.parents)):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = [word for name in files for word in _read(folder / name).split()]
            if len(words) == 2 and words[0].isdigit():
                quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)


def was_forked() -> bool:
    """Whether this process is a fork that has run no new program since, even if it forked before rowwise came."""
    forked_without_exec = 0x40
    fields = _read(Path("/proc/self/stat")).rpartition(")")[2].split()
    return bool(fields and int(fields[6]) & forked_without_exec)
