"""JAX's arrays as NumPy's, and back.

Nothing here starts a computation of JAX's. Inside a user's callback that would wait for the threads that are waiting
for the callback.
"""

from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from ...calls.arguments import is_on_gpu
from ...errors import bad_call


def is_on_one_gpu(value: Any) -> bool:
    return isinstance(value, jax.Array) and len(value.sharding.device_set) == 1 and is_on_gpu(value)


def as_numpy(array: jax.Array) -> np.ndarray:
    """In place, if it is on one CPU device. Otherwise it is gathered."""
    if not array.is_fully_addressable and not array.is_fully_replicated:
        message = "this JAX array has shards in other processes, so it cannot be read here"
        raise bad_call(ValueError, f"{message}: call the kernel under jax.shard_map or jax.jit")
    return np.asarray(array)


def placed_like(primary: jax.Array, result: np.ndarray | np.generic) -> jax.Array:
    """On the primary's devices: sharded as it is if the shapes are the same, and otherwise whole on each."""
    result, sharding = np.asarray(result), primary.sharding
    # A result of known values is known, even if `jit` is tracing the function that asks for it.
    with jax.ensure_compile_time_eval():
        if not primary.committed:  # Like its primary, it may then follow other arrays to their device.
            with jax.default_device(*sharding.device_set):
                return jax.device_put(result)
        if isinstance(sharding, NamedSharding) and result.shape != primary.shape:
            sharding = NamedSharding(sharding.mesh, PartitionSpec())
        return jax.device_put(result, sharding)
