"""The layer that knows the operating system."""

import signal
import sys
import threading
from unittest import mock

import numpy as np
import pytest
from support.processes import isolated
from support.tiers import planned_for

import rowwise as rw
from rowwise.cpu.system import macos, system


def test_cache_sizes_are_plausible():
    if not (sizes := system.cache_sizes()):
        pytest.skip("this machine reports none")
    assert 2**13 <= sizes["first"] <= 2**18
    assert sizes["first"] < sizes["second"] <= 2**27


def test_a_macs_cores_share_their_second_cache(monkeypatch):
    reported = {"l1dcachesize": (2**17, 4), "l2cachesize": (12 * 2**20, 8), "cpusperl2": (4, 4)}
    settings = {f"hw.perflevel0.{name}": value.to_bytes(size, "little") for name, (value, size) in reported.items()}
    monkeypatch.setattr(macos, "_setting", lambda name: settings.get(name, b""))
    assert macos.MacOS().cache_sizes() == {"first": 2**17, "second": 3 * 2**20, "last": 12 * 2**20, "sharers": 4}
    del settings["hw.perflevel0.cpusperl2"]
    assert macos.MacOS().cache_sizes() == {}


@pytest.mark.parametrize(("status", "expected"), [(0, "cc"), (2, None)])
def test_a_macs_cc_counts_only_with_the_developer_tools(status, expected):
    with mock.patch("shutil.which"), mock.patch("subprocess.run", return_value=mock.Mock(returncode=status)):
        assert macos.MacOS().own_compiler() == expected


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere a backslash escapes")
def test_a_windows_path_in_cc():
    assert system.words_of(r'"C:\Program Files\zig.exe" cc -IC:\o#ne') == [
        r"C:\Program Files\zig.exe",
        "cc",
        r"-IC:\o#ne",
    ]


def _interrupt_an_endless_call():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    endless = np.broadcast_to(np.ones(2**16, np.float32), (2**20, 2**12, 2**16))
    with planned_for(3):
        rw.sum(endless[:2, :2], axis=(1, 2))
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            rw.sum(endless, axis=(1, 2))
        assert rw.sum(endless[0, 0]) == 2**16


def test_ctrl_c_ends_a_call():
    isolated(_interrupt_an_endless_call)


def test_large_results_are_mapped_and_given_back():
    for rows in range(100, 1300, 100):  # More sizes than the pool keeps.
        assert (rw.cumsum(np.ones((rows, 1000), np.float32), axis=1)[:, -1] == 1000).all()
