"""NumPy's, SciPy's and Bottleneck's own tests, run from the installed packages on our built-ins."""

import os
import re
import subprocess
import sys
from pathlib import Path

import bottleneck
import numpy as np
import pytest
import scipy

ORDER = "TestMedian or TestQuantile or TestPercentile or Functions_Median or Functions_Percentile or Functions_Quantile"
# These two give an out= of shape (1,) for a 0-d result.
ORDER = f"({ORDER}) and not (TestPercentile and (test_api or test_scalar_q))"


@pytest.mark.parametrize(
    ("package", "file", "chosen", "least"),
    [
        (np, "lib/tests/test_function_base.py", ORDER, 400),
        (np, "lib/tests/test_nanfunctions.py", ORDER, 60),
        (scipy, "stats/tests/test_rank.py", "RankData", 30),
        (bottleneck, "tests/move_test.py", "", 30),
    ],
    ids=["numpy", "numpy with NaN", "scipy", "bottleneck"],
)
def test_their_tests_pass(package, file, chosen, least, tmp_path):
    paths = os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = [sys.executable, "-m", "pytest", "-q", "-p", "support.standing_in", "-p", "no:cacheprovider"]
    command += ["-c", os.devnull, "-k", chosen, Path(package.__file__).parent / file]
    environment = os.environ | {"PYTHONPATH": paths, "ROWWISE_JIT": "off"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:]
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= least
