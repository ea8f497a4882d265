"""Real jobs, each written as plain NumPy on one row. Each docstring gives a usual shape, dtype and axis.

`cases.py` gives them small inputs.
"""

import numpy as np

import rowwise as rw


def correlation(a, b, weight: rw.PerColumn):
    """Weighted correlation over time, with gaps. (480, 180, 360) float32, axis 0."""
    ok = ~(np.isnan(a) | np.isnan(b))
    total = np.sum(weight, where=ok)
    da = a - np.sum(weight * a, where=ok) / total
    db = b - np.sum(weight * b, where=ok) / total
    spread = np.sum(weight * da * da, where=ok) * np.sum(weight * db * db, where=ok)
    return np.sum(weight * da * db, where=ok) / np.sqrt(spread)


def detrend(y, t: rw.PerColumn):
    """Trend and anomaly per pixel; an all-NaN pixel gives NaN. (480, 180, 360) float32, axis 0."""
    ok = ~np.isnan(y)
    dt, dy = t - np.mean(t, where=ok), y - np.mean(y, where=ok)
    slope = np.sum(dt * dy, where=ok) / np.sum(dt * dt, where=ok)
    return slope, dy - slope * dt


def area_mean(x, area):
    """(365, 181, 360) float32 with area of shape (181, 1), axis (1, 2)."""
    ok = ~np.isnan(x)
    return np.sum(area * x, where=ok) / np.sum(area, where=ok)


def token_stats(logits, token: rw.PerRow, temperature=1.0):
    """Log-probability and entropy for RL training. (128, 151936) bfloat16 or float32, axis -1."""
    z = logits.astype(np.float32) / temperature
    total = rw.logsumexp(z)
    return {"logp": z[token] - total, "entropy": total - np.sum(np.exp(z - total) * z)}


def loss_and_gradient(logits, label: rw.PerRow, cap=30.0):
    """Soft-capped cross-entropy that skips label -100. (512, 50257) float32, axis -1."""
    z = cap * np.tanh(logits / cap)
    total, live = rw.logsumexp(z), label != -100
    gradient = (np.exp(z - total) - (rw.index(z) == label)) * (1 - (z / cap) ** 2)
    return np.where(live, total - np.take(z, label, mode="clip"), 0), np.where(live, gradient, 0)


def add_norm_quantize(x, residual, weight, eps=1e-6):
    """Residual add, RMS norm and int8 quantisation. (4096, 4096) float32, axis -1."""
    h = x + residual
    y = h * rw.rsqrt(np.mean(h * h) + eps) * weight
    scale = np.max(np.abs(y)) / 127
    return np.rint(y / scale).astype(np.int8), scale, h


def norm_rope(x, weight, cos, sin):
    """(8, 32, 512, 128) float32, often a transposed view; cos and sin (512, 128); axis -1."""
    h = x * rw.rsqrt(np.mean(x * x) + 1e-6) * weight
    half = len(x) // 2
    return h * cos + np.concatenate([-h[half:], h[:half]]) * sin


def e_step(log_density, log_weight):
    """Gaussian-mixture responsibilities. (1_000_000, 8) float64, axis -1."""
    joint = log_density + log_weight
    total = rw.logsumexp(joint)
    return total, joint - total


def sinkhorn_half_step(log_kernel, potential: rw.PerColumn, log_marginal: rw.PerRow):
    """(4000, 4000) float64, axis 0 and axis 1 in turn."""
    return log_marginal - rw.logsumexp(log_kernel + potential)


def shape_moments(x):
    """Skewness and excess kurtosis. (2048, 8192) float32, axis 0."""
    d = x - x.mean()
    m2 = np.mean(d**2)
    return np.mean(d**3) / m2**1.5, np.mean(d**4) / m2**2 - 3


def cosine(a, b):
    """(50_000, 384) float32; b is the same shape, or one query of shape (384,); axis -1."""
    return (a @ b) / np.sqrt((a @ a) * (b @ b))


def mean_pool(hidden, mask):
    """(64, 512, 768) float16 with an int64 mask of shape (64, 512, 1), axis 1."""
    return np.mean(hidden, where=mask != 0)


def clipped_mean(stack, sigma=3.0, rounds=3):
    """Sigma-clipped image stack, as FITS files hold it. (25, 1024, 1024) big-endian float32, axis 0."""
    keep = np.isfinite(stack)
    for _ in range(rounds):
        keep = keep & (np.abs(stack - np.mean(stack, where=keep)) <= sigma * np.std(stack, where=keep))
    return np.mean(stack, where=keep), np.count_nonzero(keep)
