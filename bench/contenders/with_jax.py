"""JAX under `jax.jit`, with its inputs on the device already."""

import jax
import jax.numpy as jnp

from ..cases import Case
from . import Call
from .formulas import Array, Formulas

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)


class Jax(Formulas):
    xp = jnp

    def softmax(self, x: Array, axis: int) -> Array:
        return self.cast(jax.nn.softmax(self.widened(x), axis), x.dtype)

    def logsumexp(self, x: Array, axis: int) -> Array:
        return jax.nn.logsumexp(x, axis)


def prepare(case: Case) -> Call:
    function, inputs = jax.jit(Jax().bind(case, ())), jax.device_put(case.inputs())
    return lambda: jax.block_until_ready(function(*inputs))
