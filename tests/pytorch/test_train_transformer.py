import runpy
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_transformer.py"


def test_the_loss_follows_pytorchs_own_curve():
    example = runpy.run_path(str(EXAMPLE))
    theirs, ours = (example["train"](example[ops], steps=25) for ops in ("PyTorch", "Rowwise"))
    assert ours[-1] < 0.7 * ours[0]
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
