"""Every operation on whole arrays, in the spelling that NumPy, PyTorch and JAX share.

A subclass names its library's module, and puts that library's own function in place of a formula where it has one.
The users' bodies take only the axes and ranks that the table of cases gives them.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

from ..cases import Axis, Case

Array = Any


def along(vector: Array, x: Array, axis: int) -> Array:
    return vector.reshape((-1,) + (1,) * (x.ndim - 1 - axis % x.ndim))


class Formulas(ABC):
    xp: Any

    def bind(self, case: Case, inputs: Sequence[Array]) -> partial:
        return partial(getattr(self, case.operation), *inputs, axis=case.axis)

    @abstractmethod
    def softmax(self, x: Array, axis: int) -> Array: ...

    @abstractmethod
    def logsumexp(self, x: Array, axis: int) -> Array: ...

    def cast(self, x: Array, dtype: Any) -> Array:
        return x.astype(dtype, copy=False)

    def widened(self, x: Array) -> Array:
        return self.cast(x, self.xp.float32) if x.dtype == self.xp.float16 else x

    def pick(self, x: Array, index: Array, axis: int) -> Array:
        return self.xp.take_along_axis(x, self.xp.expand_dims(index, axis), axis).squeeze(axis)

    def sum_where(self, x: Array, ok: Array, axis: Axis) -> Array:
        return self.xp.where(ok, x, 0).sum(axis)

    def count(self, ok: Array, like: Array, axis: int) -> Array:
        return self.cast(ok.sum(axis, dtype=self.xp.int32), like.dtype)

    def dot(self, a: Array, b: Array) -> Array:
        return (a * b).sum(-1)

    def layer_norm(self, x: Array, weight: Array, bias: Array, axis: int) -> Array:
        z = self.widened(x)
        d = z - z.mean(axis, keepdims=True)
        scale = 1 / self.xp.sqrt((d * d).mean(axis, keepdims=True) + 1e-5)
        return self.cast(d * scale * along(weight, x, axis) + along(bias, x, axis), x.dtype)

    def rms_norm(self, x: Array, weight: Array, axis: int) -> Array:
        z = self.widened(x)
        scale = 1 / self.xp.sqrt((z * z).mean(axis, keepdims=True) + 1e-6)
        return self.cast(z * scale * along(weight, x, axis), x.dtype)

    def cross_entropy(self, logits: Array, labels: Array, axis: int) -> Array:
        return self.cast(self.logsumexp(self.widened(logits), axis) - self.pick(logits, labels, axis), logits.dtype)

    def sum(self, x: Array, axis: int) -> Array:
        return x.sum(axis)

    def var(self, x: Array, axis: int) -> Array:
        return x.var(axis)

    def argmax(self, x: Array, axis: int) -> Array:
        return x.argmax(axis)

    def nanmean(self, x: Array, axis: int) -> Array:
        return self.xp.nanmean(x, axis)

    def nanstd(self, x: Array, axis: int) -> Array:
        return self.xp.nanstd(x, axis)

    def correlation(self, a: Array, b: Array, weight: Array, axis: int) -> Array:
        ok = ~(self.xp.isnan(a) | self.xp.isnan(b))
        w = self.xp.where(ok, along(weight, a, axis), 0)
        a, b, total = self.xp.where(ok, a, 0), self.xp.where(ok, b, 0), w.sum(axis)
        da, db = a - (w * a).sum(axis) / total, b - (w * b).sum(axis) / total
        weighted = w * da
        return (weighted * db).sum(axis) / self.xp.sqrt((weighted * da).sum(axis) * (w * db * db).sum(axis))

    def detrend(self, y: Array, t: Array, axis: int) -> tuple[Array, Array]:
        ok, t = ~self.xp.isnan(y), along(t, y, axis)
        count = self.count(ok, y, axis)
        dt, dy = t - self.sum_where(t, ok, axis) / count, y - self.sum_where(y, ok, axis) / count
        slope = self.sum_where(dt * dy, ok, axis) / self.sum_where(dt * dt, ok, axis)
        return slope, dy - slope * dt

    def area_mean(self, x: Array, area: Array, axis: Axis) -> Array:
        ok = ~self.xp.isnan(x)
        return self.sum_where(area * x, ok, axis) / self.sum_where(area, ok, axis)

    def token_stats(self, logits: Array, token: Array, axis: int) -> tuple[Array, Array]:
        total = self.logsumexp(logits, axis)
        return self.pick(logits, token, axis) - total, total - self.dot(self.xp.exp(logits - total[:, None]), logits)

    def loss_and_gradient(self, logits: Array, label: Array, axis: int) -> tuple[Array, Array]:
        squashed = self.xp.tanh(logits / 30.0)
        z, live = 30.0 * squashed, label != -100
        total = self.logsumexp(z, axis)
        is_label = self.cast(self.xp.arange(z.shape[axis]) == label[:, None], z.dtype)
        gradient = (self.xp.exp(z - total[:, None]) - is_label) * (1 - squashed * squashed)
        loss = total - self.pick(z, self.xp.where(live, label, 0), axis)
        return self.xp.where(live, loss, 0), self.xp.where(live[:, None], gradient, 0)

    def add_norm_quantize(self, x: Array, residual: Array, weight: Array, axis: int) -> tuple[Array, Array, Array]:
        h = x + residual
        y = self.rms_norm(h, weight, axis)
        scale = self.xp.amax(abs(y), axis) / 127
        return self.cast(self.xp.round(y / scale[:, None]), self.xp.int8), scale, h

    def norm_rope(self, x: Array, weight: Array, cos: Array, sin: Array, axis: int) -> Array:
        h, half = self.rms_norm(x, weight, axis), x.shape[axis] // 2
        return h * cos + self.xp.concatenate([-h[..., half:], h[..., :half]], axis) * sin

    def e_step(self, log_density: Array, log_weight: Array, axis: int) -> tuple[Array, Array]:
        joint = log_density + log_weight
        total = self.logsumexp(joint, axis)
        return total, joint - total[:, None]

    def sinkhorn_half_step(self, log_kernel: Array, potential: Array, log_marginal: Array, axis: int) -> Array:
        return log_marginal - self.logsumexp(log_kernel + along(potential, log_kernel, axis), axis)

    def shape_moments(self, x: Array, axis: int) -> tuple[Array, Array]:
        d = x - x.mean(axis)
        square = d * d
        m2 = square.mean(axis)
        return (square * d).mean(axis) / m2**1.5, (square * square).mean(axis) / m2**2 - 3

    def cosine(self, a: Array, b: Array, axis: int) -> Array:
        return self.dot(a, b) / self.xp.sqrt(self.dot(a, a) * self.dot(b, b))

    def mean_pool(self, hidden: Array, mask: Array, axis: int) -> Array:
        ok, z = mask != 0, self.widened(hidden)
        return self.cast(self.sum_where(z, ok, axis) / self.count(ok, z, axis), hidden.dtype)

    def clipped_mean(self, stack: Array, axis: int) -> tuple[Array, Array]:
        keep = self.xp.isfinite(stack)
        for _ in range(3):
            count = self.count(keep, stack, axis)
            d = stack - self.sum_where(stack, keep, axis) / count
            keep = keep & (abs(d) <= 3.0 * self.xp.sqrt(self.sum_where(d * d, keep, axis) / count))
        count = keep.sum(axis)
        return self.sum_where(stack, keep, axis) / self.cast(count, stack.dtype), count
