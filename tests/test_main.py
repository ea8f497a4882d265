"""`python -m rowwise`."""

import os
import re
import subprocess
import sys

import numpy as np

import rowwise as rw
from rowwise import __main__ as command


def test_it_describes_the_machine_and_races_with_no_compiler(tmp_path):
    environment = {**os.environ, "CC": str(tmp_path / "cc"), "OMP_NUM_THREADS": "1", "ROWWISE_JIT": "auto"}
    printed = subprocess.check_output([sys.executable, "-W", "error", "-m", "rowwise"], env=environment, text=True)
    for line in (
        r"ISA +\w+",
        "threads +1$",
        "compiler +none",
        f"cache folder +{os.environ['ROWWISE_CACHE_DIR']}",
        "GPU",
    ):
        assert re.search(f"^  {line}", printed, re.MULTILINE), line
    assert len(re.findall(r"x  ok$", printed, re.MULTILINE)) == 6


def test_a_wrong_result_fails_it(monkeypatch, capsys):
    heat = command.Heat("max", rw.max, np.min, (np.arange(6, dtype=np.float32).reshape(2, 3),))
    monkeypatch.setattr(command, "_heats", lambda: [heat])
    monkeypatch.setattr(command, "SECONDS_EACH", 0)
    assert command.main() == 1
    assert "WRONG" in capsys.readouterr().out
