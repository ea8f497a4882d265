"""The users' bodies as parallel numba loops, written as one who knows numba would write them.

Inner loops run along contiguous memory, so a reduction over axis 0 keeps accumulators for a block of columns.
Outputs come from NumPy, whose allocator asks for huge pages where numba's does not.
"""

import numba
import numpy as np
from numba import prange

from ..cases import Case
from . import Call

BLOCK = 1024
ZERO, ONE = np.float32(0), np.float32(1)
# All of fast-math but the assumption that there is no NaN or infinity.
FAST = {"reassoc", "contract", "arcp", "nsz", "afn"}
parallel = numba.njit(parallel=True, fastmath=FAST, error_model="numpy", cache=True)
serial = numba.njit(fastmath=FAST, error_model="numpy", cache=True)
Array = np.ndarray


@serial
def blocks(x: Array) -> int:
    return -(-x.shape[1] // BLOCK)


@serial
def span(x: Array, block: int) -> tuple[int, int]:
    return block * BLOCK, min(block * BLOCK + BLOCK, x.shape[1])


@serial
def logsumexp(row: Array) -> float:
    top, total = row[0], ZERO
    for j in range(len(row)):
        top = max(top, row[j])
    for j in range(len(row)):
        total += np.exp(row[j] - top)
    return top + np.log(total)


@serial
def inverse_rms(row: Array) -> float:
    total = ZERO
    for j in range(len(row)):
        total += row[j] * row[j]
    return np.float32(1 / np.sqrt(total / len(row) + 1e-6))


@serial
def correlate(a: Array, b: Array, weight: Array, out: Array, start: int, stop: int) -> None:
    n = stop - start
    total, sum_a, sum_b = np.zeros(n, a.dtype), np.zeros(n, a.dtype), np.zeros(n, a.dtype)
    aa, bb, ab = np.zeros(n, a.dtype), np.zeros(n, a.dtype), np.zeros(n, a.dtype)
    for i in range(len(a)):
        p, q, w = a[i, start:stop], b[i, start:stop], weight[i]
        for j in range(n):
            u, v = p[j], q[j]
            ok = (u == u) & (v == v)
            total[j] += w if ok else ZERO
            sum_a[j] += w * u if ok else ZERO
            sum_b[j] += w * v if ok else ZERO
    mean_a, mean_b = sum_a / total, sum_b / total
    for i in range(len(a)):
        p, q, w = a[i, start:stop], b[i, start:stop], weight[i]
        for j in range(n):
            u, v = p[j] - mean_a[j], q[j] - mean_b[j]
            ok = (u == u) & (v == v)
            aa[j] += w * u * u if ok else ZERO
            bb[j] += w * v * v if ok else ZERO
            ab[j] += w * u * v if ok else ZERO
    out[start:stop] = ab / np.sqrt(aa * bb)


@parallel
def correlation(a: Array, b: Array, weight: Array, out: Array) -> None:
    for block in prange(blocks(a)):
        start, stop = span(a, block)
        correlate(a, b, weight, out, start, stop)


@serial
def remove_trend(y: Array, t: Array, slopes: Array, anomaly: Array, start: int, stop: int) -> None:
    n = stop - start
    count, sum_t, sum_y = np.zeros(n, y.dtype), np.zeros(n, y.dtype), np.zeros(n, y.dtype)
    tt, ty = np.zeros(n, y.dtype), np.zeros(n, y.dtype)
    for i in range(len(y)):
        row, now = y[i, start:stop], t[i]
        for j in range(n):
            v = row[j]
            count[j] += ONE if v == v else ZERO
            sum_t[j] += now if v == v else ZERO
            sum_y[j] += v if v == v else ZERO
    mean_t, mean_y = sum_t / count, sum_y / count
    for i in range(len(y)):
        row, now = y[i, start:stop], t[i]
        for j in range(n):
            dt, dy = now - mean_t[j], row[j] - mean_y[j]
            tt[j] += dt * dt if dy == dy else ZERO
            ty[j] += dt * dy if dy == dy else ZERO
    slope = ty / tt
    slopes[start:stop] = slope
    for i in range(len(y)):
        row, now, out = y[i, start:stop], t[i], anomaly[i, start:stop]
        for j in range(n):
            out[j] = row[j] - mean_y[j] - slope[j] * (now - mean_t[j])


@parallel
def detrend(y: Array, t: Array, slopes: Array, anomaly: Array) -> None:
    for block in prange(blocks(y)):
        start, stop = span(y, block)
        remove_trend(y, t, slopes, anomaly, start, stop)


@parallel
def area_mean(x: Array, area: Array, out: Array) -> None:
    for day in prange(len(x)):
        total, covered = ZERO, ZERO
        for i in range(x.shape[1]):
            row, row_total, count = x[day, i], ZERO, ZERO
            for j in range(len(row)):
                v = row[j]
                row_total += v if v == v else ZERO
                count += ONE if v == v else ZERO
            total += area[i, 0] * row_total
            covered += area[i, 0] * count
        out[day] = total / covered


@parallel
def token_stats(logits: Array, token: Array, logp: Array, entropy: Array) -> None:
    for i in prange(len(logits)):
        z = logits[i]
        top, total, weighted = z[0], ZERO, ZERO
        for j in range(len(z)):
            top = max(top, z[j])
        for j in range(len(z)):
            term = np.exp(z[j] - top)
            total += term
            weighted += term * z[j]
        logp[i] = z[token[i]] - top - np.log(total)
        entropy[i] = top + np.log(total) - weighted / total


@parallel
def loss_and_gradient(logits: Array, label: Array, loss: Array, gradient: Array) -> None:
    cap = np.float32(30)
    for i in prange(len(logits)):
        z, k = gradient[i], label[i]
        if k == -100:
            loss[i], z[:] = 0, 0
            continue
        for j in range(len(z)):
            z[j] = cap * np.tanh(logits[i, j] / cap)
        total, picked = logsumexp(z), z[k]
        for j in range(len(z)):
            z[j] = np.exp(z[j] - total) * (ONE - (z[j] / cap) ** 2)
        z[k] -= ONE - (picked / cap) ** 2
        loss[i] = total - picked


@parallel
def add_norm_quantize(x: Array, residual: Array, weight: Array, q: Array, scale: Array, h: Array) -> None:
    for i in prange(len(x)):
        row, top = h[i], ZERO
        for j in range(len(row)):
            row[j] = x[i, j] + residual[i, j]
        for j in range(len(row)):
            top = max(top, abs(row[j] * weight[j]))
        scale[i], factor = top * inverse_rms(row) / 127, np.float32(127) / top
        for j in range(len(row)):
            q[i, j] = np.int32(np.rint(row[j] * weight[j] * factor))


@parallel
def norm_rope(x: Array, weight: Array, cos: Array, sin: Array, out: Array) -> None:
    n = x.shape[-1]
    rows, outs, half = x.reshape(-1, n), out.reshape(-1, n), n // 2
    for i in prange(len(rows)):
        position = np.int64(i) % len(cos)
        row, c, s, factor = rows[i], cos[position], sin[position], inverse_rms(rows[i])
        for j in range(half):
            outs[i, j] = (row[j] * weight[j] * c[j] - row[j + half] * weight[j + half] * s[j]) * factor
        for j in range(half):
            k = j + half
            outs[i, k] = (row[k] * weight[k] * c[k] + row[j] * weight[j] * s[k]) * factor


@parallel
def e_step(log_density: Array, log_weight: Array, totals: Array, joint: Array) -> None:
    for i in prange(len(joint)):
        for j in range(len(log_weight)):
            joint[i, j] = log_density[i, j] + log_weight[j]
        totals[i] = logsumexp(joint[i])
        for j in range(len(log_weight)):
            joint[i, j] -= totals[i]


@parallel
def sinkhorn_rows(log_kernel: Array, potential: Array, log_marginal: Array, out: Array) -> None:
    for i in prange(len(out)):
        out[i] = log_marginal[i] - logsumexp(log_kernel[i] + potential)


@parallel
def sinkhorn_columns(log_kernel: Array, potential: Array, log_marginal: Array, out: Array) -> None:
    for block in prange(blocks(log_kernel)):
        start, stop = span(log_kernel, block)
        top, total = np.full(stop - start, -np.inf), np.zeros(stop - start)
        for i in range(len(potential)):
            row = log_kernel[i, start:stop]
            for j in range(len(row)):
                top[j] = max(top[j], row[j] + potential[i])
        for i in range(len(potential)):
            row = log_kernel[i, start:stop]
            for j in range(len(row)):
                total[j] += np.exp(row[j] + potential[i] - top[j])
        out[start:stop] = log_marginal[start:stop] - top - np.log(total)


@serial
def moments(x: Array, skewness: Array, kurtosis: Array, start: int, stop: int) -> None:
    n, count = stop - start, np.float32(len(x))
    mean, m2, m3, m4 = np.zeros(n, x.dtype), np.zeros(n, x.dtype), np.zeros(n, x.dtype), np.zeros(n, x.dtype)
    for i in range(len(x)):
        row = x[i, start:stop]
        for j in range(n):
            mean[j] += row[j]
    mean /= count
    for i in range(len(x)):
        row = x[i, start:stop]
        for j in range(n):
            d = row[j] - mean[j]
            m2[j] += d * d
            m3[j] += d * d * d
            m4[j] += d * d * d * d
    skewness[start:stop] = m3 * np.sqrt(count / m2) / m2
    kurtosis[start:stop] = m4 * count / (m2 * m2) - 3


@parallel
def shape_moments(x: Array, skewness: Array, kurtosis: Array) -> None:
    for block in prange(blocks(x)):
        start, stop = span(x, block)
        moments(x, skewness, kurtosis, start, stop)


@parallel
def cosine(a: Array, b: Array, out: Array) -> None:
    for i in prange(len(a)):
        aa, bb, ab = ZERO, ZERO, ZERO
        for j in range(a.shape[1]):
            aa += a[i, j] * a[i, j]
            bb += b[i, j] * b[i, j]
            ab += a[i, j] * b[i, j]
        out[i] = ab / np.sqrt(aa * bb)


@serial
def clip_and_average(stack: Array, means: Array, counts: Array, start: int, stop: int) -> None:
    """What is kept of a pixel is always an interval of values, so its two ends stand for the mask."""
    n = stop - start
    low, high = np.full(n, np.finfo(np.float32).min, stack.dtype), np.full(n, np.finfo(np.float32).max, stack.dtype)
    for round_number in range(4):
        count, total, squares = np.zeros(n, stack.dtype), np.zeros(n, stack.dtype), np.zeros(n, stack.dtype)
        for i in range(len(stack)):
            row = stack[i, start:stop]
            for j in range(n):
                v = row[j]
                keep = (low[j] <= v) & (v <= high[j])
                count[j] += ONE if keep else ZERO
                total[j] += v if keep else ZERO
        mean = total / count
        if round_number == 3:
            means[start:stop], counts[start:stop] = mean, count
            return
        for i in range(len(stack)):
            row = stack[i, start:stop]
            for j in range(n):
                v, d = row[j], row[j] - mean[j]
                squares[j] += d * d if (low[j] <= v) & (v <= high[j]) else ZERO
        reach = np.float32(3) * np.sqrt(squares / count)
        low, high = np.maximum(low, mean - reach), np.minimum(high, mean + reach)


@parallel
def clipped_mean(stack: Array, means: Array, counts: Array) -> None:
    for block in prange(blocks(stack)):
        start, stop = span(stack, block)
        clip_and_average(stack, means, counts, start, stop)


def prepare(case: Case) -> Call | None:
    each_row, each_element = (tuple(np.delete(case.shape, case.axis)), case.dtype), (case.shape, case.dtype)
    # numba has no float16 on the CPU, so there is no mean_pool.
    forms = {
        "correlation": (correlation, [each_row]),
        "detrend": (detrend, [each_row, each_element]),
        "area_mean": (area_mean, [each_row]),
        "token_stats": (token_stats, [each_row, each_row]),
        "loss_and_gradient": (loss_and_gradient, [each_row, each_element]),
        "add_norm_quantize": (add_norm_quantize, [(case.shape, "int8"), each_row, each_element]),
        "norm_rope": (norm_rope, [each_element]),
        "e_step": (e_step, [each_row, each_element]),
        "sinkhorn_half_step": (sinkhorn_columns if case.axis == 0 else sinkhorn_rows, [each_row]),
        "shape_moments": (shape_moments, [each_row, each_row]),
        "cosine": (cosine, [each_row]),
        "clipped_mean": (clipped_mean, [each_row, (each_row[0], "int64")]),
    }
    if case.operation not in forms:
        return None
    loop, layouts = forms[case.operation]

    def flattened(array: Array) -> Array:
        """Over axis 0, the loops see the other axes as one."""
        if case.axis != 0 or array.ndim == 1:
            return array
        return array.reshape(len(array), -1) if array.shape == case.shape else array.reshape(-1)

    inputs = [flattened(each) for each in case.inputs()]

    def call() -> list[Array]:
        outputs = [np.empty(*layout) for layout in layouts]
        loop(*inputs, *map(flattened, outputs))
        return outputs

    return call
