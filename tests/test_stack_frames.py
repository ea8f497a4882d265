import runpy
import sys
from pathlib import Path

import numpy as np


def test_the_stack_is_astropys_and_is_plotted(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["stack_frames.py", str(tmp_path / "stack.png")])
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "stack_frames.py"))
    np.testing.assert_allclose(*example["main"](), rtol=0, atol=1e-12)
    assert (tmp_path / "stack.png").read_bytes().startswith(b"\x89PNG")
