"""The built-ins that NumPy lacks, as textbook formulas on one row. They are right in float64, on ordinary data."""

import numpy as np


def logsumexp(x):
    return np.log(np.sum(np.exp(x)))


def cross_entropy(logits, label, label_smoothing=0.0):
    losses = logsumexp(logits) - logits
    if label == -100:
        return losses.dtype.type(0)
    return (1 - label_smoothing) * losses[label] + label_smoothing * losses.mean()


def standardize(x, ddof=0):
    return (x - x.mean()) / x.std(ddof=ddof)


def normalize(x, ord=2, eps=1e-12):
    return x / np.maximum(np.linalg.vector_norm(x, ord=ord), eps)


def layer_norm(x, weight=1, bias=0, eps=1e-5):
    return (x - x.mean()) / np.sqrt(x.var() + eps) * weight + bias


def rms_norm(x, weight=1, eps=1e-6, weight_offset=0):
    return (x / np.sqrt(np.mean(x * x) + eps) * (weight + weight_offset)).astype(x.dtype)


def add_rms_norm(x, residual, weight, **options):
    return rms_norm(x + residual, weight, **options), x + residual


def rms_norm_rope(x, weight, cos, sin, **options):
    h = rms_norm(x, weight, **options)
    first, second = np.split(h, 2)
    return h * cos + np.concatenate([-second, first]) * sin


def quantize(x, dtype):
    scale = np.abs(x).max() / np.iinfo(dtype).max
    return np.rint(x / scale).astype(dtype), scale


def rms_norm_quantize(x, weight, dtype, **options):
    return quantize(rms_norm(x, weight, **options), dtype)
