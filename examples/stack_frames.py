"""Stacks noisy frames of one sky by a sigma-clipped median, which rids them of cosmic rays and a satellite's trail.

    python examples/stack_frames.py [stack_frames.png]

The frames are synthetic. Needs astropy, which checks the result, and matplotlib.
"""

import sys
import time
from typing import Any

import numpy as np
from astropy.stats import sigma_clip
from matplotlib.figure import Figure

import rowwise as rw


@rw.kernel
def clipped_median(pixel: Any, sigma: float = 3.0) -> Any:
    """The median of one pixel's values, once those far from it have been dropped, up to five times over."""
    for _ in range(5):
        is_near = np.abs(pixel - np.median(pixel)) <= sigma * np.std(pixel)
        if is_near.all():
            break
        pixel = pixel[is_near]
    return np.median(pixel)


def synthetic_frames(count: int = 21, size: int = 400) -> tuple[np.ndarray, np.ndarray]:
    """The frames, and the sky that they show."""
    random, (y, x) = np.random.default_rng(0), np.ogrid[:size, :size]
    stars = zip(*random.uniform(0, size, (2, 120)), random.exponential(8, 120), strict=True)
    sky = sum(light * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 6) for a, b, light in stars)
    sky += 4 * np.exp(-((x + y - size) ** 2 / 60 + (x - y) ** 2 / 12) / size)
    frames = sky + random.normal(size=(count, size, size))
    frames += 200 * (random.random(frames.shape) < 0.002)
    frames[0] += 80 * (np.abs(y - x / 3 - size / 5) < 2)
    return frames, sky


def main() -> tuple[np.ndarray, np.ndarray]:
    frames, sky = synthetic_frames()
    clipped_median.compile(frames, axis=0)
    start = time.perf_counter()
    stack = clipped_median(frames, axis=0)
    middle = time.perf_counter()
    astropys = np.nanmedian(sigma_clip(frames, sigma=3, maxiters=5, axis=0, masked=False), axis=0)
    print(f"rowwise {1e3 * (middle - start):.0f} ms, astropy {1e3 * (time.perf_counter() - middle):.0f} ms")
    print(f"They differ by at most {np.abs(stack - astropys).max():.1g}")

    figure = Figure((12, 4.3), layout="constrained")
    images = {"One frame": frames[0], "Mean": frames.mean(axis=0), "Sigma-clipped median": stack}
    for axes, (title, image) in zip(figure.subplots(1, 3), images.items(), strict=True):
        axes.imshow(image, "gray", vmin=-1, vmax=8)
        axes.set(title=f"{title}: error {np.std(image - sky):.2f}", xticks=[], yticks=[])
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "stack_frames.png", dpi=70)
    return stack, astropys


if __name__ == "__main__":
    main()
