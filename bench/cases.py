"""The table of cases that the race and the asv suite share, and their inputs.

The full product of operations, shapes and dtypes would take hours. Here every built-in meets short rows, long rows, a
strided axis and an input that fits in cache, and every kind of shape meets several operations.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

Shape = tuple[int, ...]
Axis = int | tuple[int, ...]

BUILTINS = (
    *("softmax", "logsumexp", "layer_norm", "rms_norm", "cross_entropy"),
    *("sum", "var", "argmax", "nanmean", "nanstd"),
)
LARGE_BYTES = 48 * 10**6


@dataclass(frozen=True)
class Case:
    operation: str
    shape: Shape
    dtype: str = "float32"
    axis: Axis = -1

    @property
    def name(self) -> str:
        axis = "" if self.axis == -1 else " axis " + ",".join(map(str, np.atleast_1d(self.axis)))
        return f"{self.operation} {'x'.join(map(str, self.shape))} {self.dtype.replace('float', 'f')}{axis}"

    @property
    def is_builtin(self) -> bool:
        return self.operation in BUILTINS

    @property
    def is_large(self) -> bool:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize >= LARGE_BYTES

    def inputs(self) -> tuple[np.ndarray, ...]:
        """The same values in every process."""
        return _inputs(self.operation, self.shape, self.axis, _Draws(self.dtype))


CASES = (
    Case("softmax", (2_400_000, 7)),
    Case("softmax", (262_144, 64)),
    Case("softmax", (4000, 4100)),
    Case("softmax", (110, 151_936)),
    Case("softmax", (1000, 16_001), axis=0),
    Case("softmax", (8000, 1001), "float64"),
    Case("softmax", (32_768, 1024), "float16"),
    Case("softmax", (500, 777)),
    Case("softmax", (3, 200_019)),
    Case("logsumexp", (800_000, 10), "float64"),
    Case("logsumexp", (3200, 5003)),
    Case("logsumexp", (3, 5_600_001)),
    Case("logsumexp", (64, 512, 513), axis=1),
    Case("logsumexp", (4096, 64)),
    Case("layer_norm", (1_600_000, 10)),
    Case("layer_norm", (262_144, 64)),
    Case("layer_norm", (16_384, 1024)),
    Case("layer_norm", (64, 512, 513), axis=1),
    Case("layer_norm", (6400, 5120), "float16"),
    Case("layer_norm", (500, 777)),
    Case("rms_norm", (2_400_000, 7)),
    Case("rms_norm", (3200, 5120)),
    Case("rms_norm", (131_072, 64), "float64"),
    Case("rms_norm", (1000, 16_001), axis=0),
    Case("rms_norm", (512, 1024), "float16"),
    Case("cross_entropy", (1_600_000, 10)),
    Case("cross_entropy", (16_000, 1000)),
    Case("cross_entropy", (220, 151_936), "float16"),
    Case("cross_entropy", (64, 512, 513), axis=1),
    Case("cross_entropy", (64, 5003)),
    Case("sum", (5_600_000, 3)),
    Case("sum", (16_000, 1001)),
    Case("sum", (3, 2_800_001), "float64"),
    Case("sum", (1000, 16_001), axis=0),
    Case("sum", (128, 512, 513), "float16", axis=1),
    Case("sum", (4096, 64)),
    Case("var", (262_144, 64)),
    Case("var", (3, 5_600_001)),
    Case("var", (1600, 5003), "float64"),
    Case("var", (1000, 16_001), axis=0),
    Case("var", (21_845, 768), axis=0),
    Case("var", (40_000, 7)),
    Case("argmax", (1_600_000, 10)),
    Case("argmax", (110, 151_936)),
    Case("argmax", (32_000, 1001), "float16"),
    Case("argmax", (64, 512, 513), axis=1),
    Case("argmax", (500, 777)),
    Case("nanmean", (1_600_000, 5), "float64"),
    Case("nanmean", (3200, 5003)),
    Case("nanmean", (1000, 16_001), axis=0),
    Case("nanmean", (500, 777), axis=0),
    Case("nanstd", (262_144, 64)),
    Case("nanstd", (110, 150_001)),
    Case("nanstd", (32, 512, 513), "float64", axis=1),
    Case("nanstd", (250, 777), "float64"),
    # Users' bodies at the sizes that their docstrings give, then a few of them in cache.
    Case("correlation", (480, 180, 360), axis=0),
    Case("detrend", (480, 180, 360), axis=0),
    Case("area_mean", (365, 181, 360), axis=(1, 2)),
    Case("token_stats", (128, 151_936)),
    Case("loss_and_gradient", (512, 50_257)),
    Case("add_norm_quantize", (4096, 4096)),
    Case("norm_rope", (8, 32, 512, 128)),
    Case("e_step", (1_000_000, 8), "float64"),
    Case("sinkhorn_half_step", (4000, 4000), "float64", axis=0),
    Case("sinkhorn_half_step", (4000, 4000), "float64"),
    Case("shape_moments", (2048, 8192), axis=0),
    Case("cosine", (50_000, 384)),
    Case("mean_pool", (64, 512, 768), "float16", axis=1),
    Case("clipped_mean", (25, 1024, 1024), axis=0),
    Case("detrend", (120, 45, 60), axis=0),
    Case("add_norm_quantize", (64, 4096)),
    Case("e_step", (20_000, 8), "float64"),
    Case("cosine", (500, 384)),
)
BY_NAME = {case.name: case for case in CASES}


@cache
def _normal_values() -> np.ndarray:
    """Inputs are cut from these: drawing each afresh would take longer than timing it."""
    return np.random.default_rng(0).standard_normal(2**24 + 43, np.float32)


class _Draws:
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.random = np.random.default_rng(1)

    def normal(self, *shape: int) -> np.ndarray:
        values = _normal_values()[self.random.integers(2**20) :]
        drawn = np.empty(math.prod(shape), self.dtype)
        for start in range(0, drawn.size, values.size):
            drawn[start : start + values.size] = values[: drawn.size - start]
        return drawn.reshape(shape)

    def with_gaps(self, *shape: int) -> np.ndarray:
        """One value in twenty is NaN."""
        drawn = self.normal(*shape)
        drawn.ravel()[np.flatnonzero(drawn < -1.645)] = np.nan
        return drawn

    def positive(self, *shape: int) -> np.ndarray:
        return self.random.uniform(0.5, 1.5, shape).astype(self.dtype)


def _inputs(operation: str, shape: Shape, axis: Axis, draw: _Draws) -> tuple[np.ndarray, ...]:
    length = math.prod(np.take(shape, np.atleast_1d(axis)))
    rows = tuple(np.delete(shape, axis))
    has_gaps = operation in ("nanmean", "nanstd", "correlation", "detrend", "area_mean", "clipped_mean")
    x = draw.with_gaps(*shape) if has_gaps else draw.normal(*shape)
    match operation:
        case "layer_norm":
            return x, draw.positive(length), draw.normal(length)
        case "rms_norm":
            return x, draw.positive(length)
        case "cross_entropy" | "token_stats":
            return x, draw.random.integers(length, size=rows)
        case "loss_and_gradient":
            return x, np.where(draw.random.random(rows) < 0.05, -100, draw.random.integers(length, size=rows))
        case "correlation":
            return x, draw.with_gaps(*shape), draw.positive(length)
        case "detrend":
            return x, np.arange(length, dtype=x.dtype) / 12
        case "area_mean":
            return x, draw.positive(shape[1], 1)
        case "add_norm_quantize":
            return x, draw.normal(*shape), draw.positive(length)
        case "norm_rope":
            angle = draw.normal(*shape[-2:])
            return x, draw.positive(length), np.cos(angle), np.sin(angle)
        case "e_step":
            return x, draw.normal(length)
        case "sinkhorn_half_step":
            return x, draw.normal(length), draw.normal(*rows)
        case "cosine":
            return x, draw.normal(*shape)
        case "mean_pool":
            tokens = draw.random.integers(length // 2, length + 1, size=(shape[0], 1, 1))
            return x, (np.arange(length)[:, None] < tokens).astype(np.int64)
    return (x,)
