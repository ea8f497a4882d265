"""Windows of two axes that slide over an image."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import rowwise as rw


@pytest.mark.parametrize(
    ("dtype", "window", "tier"),
    [
        (np.uint8, (5, 5), "tiled"),
        (np.uint8, (6, 6), "tiled"),
        (np.float32, (3, 17), "tiled"),
        (np.float32, (20, 20), "row"),
    ],
)
def test_lanes_run_across_small_windows(dtype, window, tier):
    image = np.random.default_rng(0).integers(0, 256, (37, 53)).astype(dtype)
    for windows in (sliding_window_view(each, window) for each in (image, image[::-1, ::-1])):
        assert rw.max.explain(windows, axis=(2, 3)).tier == tier
        np.testing.assert_array_equal(rw.max(windows, axis=(2, 3)), windows.max((2, 3)))
        np.testing.assert_array_equal(rw.median(windows, axis=(2, 3)), np.median(windows, (2, 3)))
        spreads = rw.std(windows, axis=(2, 3))
        np.testing.assert_allclose(spreads, windows.std((2, 3), np.float64), rtol=1e-6)
        np.testing.assert_array_equal(rw.std(windows[:1, :1], axis=(2, 3)), spreads[:1, :1])


def test_a_cropped_image_of_one_channel_is_no_window():
    assert rw.max.explain(np.ones((9, 40, 1), np.uint8)[:, :20], axis=(0, 1)).tier == "row"
