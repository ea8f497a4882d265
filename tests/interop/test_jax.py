"""Kernels under `jax.jit`, `jax.vmap` and `jax.grad`, and on several devices."""

import itertools
from functools import partial

import numpy as np
import pytest
from support.cases import CASES
from support.oracle import assert_close, leaves
from support.processes import isolated

import rowwise as rw
from rowwise.calls import backward

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def _on_the_cpu():
    """XLA would also spend most of these tests' time optimising."""
    jax.config.update("jax_disable_most_optimizations", True)
    with jax.default_device(jax.devices("cpu")[0]):
        yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


def normal(*shapes, dtype=np.float32):
    random = np.random.default_rng(0)
    return [random.normal(size=shape).astype(dtype) for shape in shapes]


def assert_same(actual, expected, ulps=64):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for mine, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert mine.dtype == theirs.dtype
        assert_close(mine, theirs, ulps)


def loss_of(function):
    """A number that depends on every finite, floating result, and on where it lies."""

    def loss(*args):
        results = [each for each in leaves(function(*args)) if each.dtype.kind == "f"]
        xp = jnp if any(isinstance(each, jax.Array) for each in results) else np
        pairs = [(xp.where(xp.isfinite(r), r, 0), np.cos(np.arange(r.size)).reshape(r.shape)) for r in results]
        return sum(xp.sum(xp.sin(result) * weights) for result, weights in pairs)

    return loss


def check_derivatives(function, *args):
    """Along one direction, the first two agree with differences of the plain calls' results. It needs 64 bits."""
    moving = [place for place, each in enumerate(args) if isinstance(each, np.ndarray) and each.dtype.kind == "f"]
    start = [args[place].astype(np.float64) for place in moving]
    direction = normal(*(each.shape for each in start), dtype=np.float64)

    def loss(values):
        changed = dict(zip(moving, values, strict=True))
        return loss_of(function)(*(changed.get(place, each) for place, each in enumerate(args)))

    def slope_of(function):
        return lambda at: sum(jnp.vdot(*pair) for pair in zip(jax.grad(function)(at), direction, strict=True))

    @jax.jit
    def derivatives(at):
        return slope_of(loss)(at), jax.jvp(loss, [at], [direction])[1], slope_of(slope_of(loss))(at)

    step = 2e-5
    before, here, after = (loss([a + s * d for a, d in zip(start, direction, strict=True)]) for s in (-step, 0, step))
    reverse, forward, second = derivatives(start)
    np.testing.assert_allclose([reverse, forward], (after - before) / (2 * step), rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(second, (after - 2 * here + before) / step**2, rtol=1e-3, atol=1e-3)


@rw.kernel
def every_role(x, other, weight: rw.PerColumn, offset: rw.PerRow, scale):
    y = np.tanh(x * weight + other) * scale
    return {"at": np.argmax(x), "top": np.max(y) * offset, "y": y / np.sum(y * y + offset**2 + 1)}


def test_every_case_has_the_same_bits_under_jit_and_vmap(x64):
    calls = []
    for case in CASES:
        args = case.inputs((2, 6, 3), 1)[0]
        arrays = {place: each for place, each in enumerate(args) if isinstance(each, np.ndarray)}

        def call(arrays, case=case, args=args):
            return case.kernel(*(arrays.get(place, each) for place, each in enumerate(args)), axis=1, **case.options)

        calls.append((call, arrays))
    batches = jax.tree.map(lambda each: np.stack([each, each]), [arrays for _, arrays in calls])
    results = jax.jit(jax.vmap(lambda given: [call(each) for (call, _), each in zip(calls, given, strict=True)]))(
        batches
    )
    for case, (call, arrays), result in zip(CASES, calls, results, strict=True):
        for mine, theirs in zip(jax.tree.leaves(result), jax.tree.leaves(call(arrays)), strict=True):
            np.testing.assert_array_equal(np.asarray(mine)[1], theirs, str(case), strict=True)


@pytest.mark.parametrize(
    ("axis", "other", "weight", "offset", "keepdims"),
    [
        (-1, (2, 3, 4), (4,), (2, 3), False),
        (-1, (4,), (1,), (3,), True),
        (0, (1, 1, 1), (2,), (), False),
        ((2, 0), (1, 3, 4), (2, 4), (3,), True),
        (None, (2, 3, 1), (4,), (), False),
    ],
)
def test_derivatives_of_every_role_and_broadcast(x64, axis, other, weight, offset, keepdims):
    kernel, args = partial(every_role, axis=axis, keepdims=keepdims), normal((2, 3, 4), other, weight, offset, ())
    assert_same(jax.jit(kernel)(*args), jax.tree.map(np.asarray, kernel(*args)), ulps=0)
    check_derivatives(kernel, *args)


@pytest.mark.parametrize(("shape", "axis"), [((6,), 0), ((6, 3), 0), ((2, 2, 3), (0, 2))])
def test_derivatives_through_other_columns(x64, monkeypatch, shape, axis):
    monkeypatch.setattr(backward, "SMALLEST_BLOCK", 12)

    @rw.kernel
    def body(x, w: rw.PerColumn, i):
        y = x * w
        return y[i] * w + np.roll(y, 2) * np.arange(6.0), y[np.max(i)], (y[1:4] if axis == 0 else y)

    indices = np.random.default_rng(0).integers(-6, 6, shape)
    check_derivatives(partial(body, axis=axis), *normal(shape, np.take(shape, np.atleast_1d(axis))), indices)


def test_built_ins_that_broadcast_or_transpose_their_arguments(x64):
    def both(a, b, c, w):
        return rw.logsumexp(a, -1, b * b), rw.average(c, (2, 0), w * w)

    check_derivatives(both, *normal(4, (3, 4), (2, 3, 4), (4, 2)))


def test_vmap_over_any_of_the_arguments():
    members, kernel = normal((2, 3, 4), (3, 1), (3,), (4,), ()), partial(every_role, axis=1)
    for batched in list(itertools.product([False, True], repeat=5))[1:]:
        batch = [[np.asarray(m * (1 + n * b)) for m, b in zip(members, batched, strict=True)] for n in range(2)]
        args = [np.stack(each, -1) if b else each[0] for *each, b in zip(*batch, batched, strict=True)]
        result = jax.vmap(kernel, [-1 if each else None for each in batched])(*args)
        for name in ("top", "y"):
            assert_close(result[name], [kernel(*member)[name] for member in batch])


def test_a_numpy_primary_that_jax_never_sees():
    x, weights = normal((3, 4), (2, 4))
    assert_close(jax.jit(jax.vmap(lambda w: rw.rms_norm(x, w)))(weights), [rw.rms_norm(x, w) for w in weights])
    assert_close(jax.grad(lambda w: rw.rms_norm(x, w).sum())(weights[0]), rw.rms_norm(x).sum(0))


def our_norm(x, w):
    return rw.rms_norm(x, w, eps=0.5)


def their_norm(x, w):
    return x * w * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 0.5)


def total(f):
    return lambda x, w: jnp.sum(jnp.sin(jnp.asarray(f(x, w))[0]))


def gradient(f):
    return lambda x, w: jnp.add(*jax.grad(total(f), (0, 1))(x, w))


def scanned(f):
    return lambda x, w: jax.lax.scan(lambda carry, _: (f(carry, w) + f(x, w), None), x, length=2)[0]


NESTINGS = {
    "grad of vmap": lambda f: gradient(jax.vmap(f, (0, None))),
    "vmap of grad": lambda f: jax.vmap(jax.grad(total(f), 1), (0, None)),
    "vmap of vmap": lambda f: lambda x, w: jax.vmap(jax.vmap(f, (0, None)), (None, 0))(x, x * w),
    "grad of grad of jit": lambda f: gradient(gradient(jax.jit(f))),
    "third derivative": lambda f: gradient(gradient(gradient(f))),
    "jacrev": lambda f: jax.jacrev(f, (0, 1)),
    "jacfwd": lambda f: jax.jacfwd(f, (0, 1)),
    "hessian": lambda f: jax.hessian(total(f), (0, 1)),
    "jacrev of jacfwd": lambda f: jax.jacrev(jax.jacfwd(total(f), 1), 0),
    "grad of checkpoint": lambda f: gradient(jax.checkpoint(f)),
    "grad of grad of scan": lambda f: gradient(gradient(scanned(f))),
    "vmap of grad of scan": lambda f: jax.vmap(gradient(scanned(jax.checkpoint(f))), (0, None)),
    "grad of cond": lambda f: gradient(lambda x, w: jax.lax.cond(w[0] > 0, f, lambda x, w: f(-x, w * w), x, w)),
}


@pytest.mark.parametrize("name", NESTINGS)
def test_transformations_nest(name):
    both = jax.jit(lambda x, w: [NESTINGS[name](norm)(x, w) for norm in (our_norm, their_norm)])
    assert_same(*both(*normal((3, 4), (4,))), ulps=256)


def test_two_derivatives_of_one_jitted_function_stay_apart():
    (x, w, seed), jitted = normal((3, 4), (4,), (3, 4)), jax.jit(our_norm)
    by_x, by_w = jax.vjp(lambda x: jitted(x, w), x)[1], jax.vjp(lambda w: jitted(x, w), w)[1]
    assert_same((*by_x(seed), *by_w(seed)), jax.vjp(their_norm, x, w)[1](seed))


def test_an_unused_output_adds_nothing_to_a_gradient():
    both = rw.kernel(lambda x: (np.sum(x * x), np.sqrt(x)))
    np.testing.assert_array_equal(jax.grad(lambda x: both(x)[0])(np.float32([0, -2])), [0, -4])


def test_a_loss_with_traced_labels():
    (logits,), labels = normal((3, 5)), np.array([4, 0, 2])
    ours = jax.jit(jax.vmap(jax.grad(rw.cross_entropy)))(logits, labels)
    assert_close(ours, rw.softmax(logits) - np.eye(5)[labels])


def test_without_64_bits_results_are_narrowed_as_outside_jit():
    body = rw.kernel(lambda x, n: (np.argmax(x), x / np.sqrt(2), np.sum(n), np.sum(n.astype(np.uint8)), np.mean(n)))
    args = jnp.asarray(normal((3, 4))[0]), jnp.arange(4)
    results = jax.jit(body)(*args)
    assert [each.dtype.name for each in results] == ["int32", "float32", "int32", "uint32", "float32"]
    assert_same(results, body(*args), ulps=0)


def test_without_64_bits_a_body_still_computes_in_them():
    @rw.kernel
    def centred(x, w: rw.PerColumn):
        wide = x.astype(np.float64)
        return w * (wide - np.mean(wide))

    x = np.float32([[2**23, 2**23 + 1], [2**23 + 3, 2**23]])
    np.testing.assert_array_equal(jax.grad(lambda w: centred(x, w).sum())(jnp.ones(2)), [1, -1])
    np.testing.assert_array_equal(
        jax.jit(lambda x: rw.launch(np.subtract, x, np.array([2**23 + 0.25])))(x[0]), [-0.25, 0.75]
    )


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("number", [1.5, 3])
def test_a_python_number_that_jit_traces_stays_weak(number, wide):
    scaled, x = rw.kernel(lambda x, scale: x * scale), normal((2, 4), dtype=jnp.bfloat16)[0]
    with jax.enable_x64(wide):
        assert_same(jax.jit(scaled)(x, number), scaled(x, number), ulps=0)


def test_the_gradient_of_a_python_number():
    x = np.float32([[1, 2], [3, 4]])
    assert jax.grad(lambda scale: rw.launch(lambda x, s: np.sum(x * s * s), x, scale).sum())(3.0) == 60


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_narrow_floats_have_gradients_of_their_own_dtype(dtype):
    args = normal((64, 8), (8,), (64, 8), dtype=jnp.dtype(dtype))
    ours = jax.jit(lambda x, w, seed: jax.vjp(our_norm, x, w)[1](seed))(*args)
    x, w, seed = (each.astype(np.float32) for each in args)
    for mine, theirs in zip(ours, jax.vjp(their_norm, x, w)[1](seed), strict=True):
        assert mine.dtype == dtype
        assert_close(mine, theirs)


def test_subnormal_numbers_survive_though_xla_flushes_them():
    x = np.float32([1e-40, 2e-40])
    total = jax.jit(rw.kernel(lambda x: np.sum(x + 3e-40)))(x)
    assert np.asarray(total).tobytes() == np.sum(x + 3e-40).tobytes()


@pytest.mark.parametrize("shape", [(0, 4), (3, 0)])
def test_empty_arrays(shape):
    x, w = np.ones(shape, np.float32), np.ones(shape[1], np.float32)
    value, gradients = jax.jit(jax.value_and_grad(lambda *args: jax.vmap(our_norm, (0, None))(*args).sum(), (0, 1)))(
        x, w
    )
    assert_same((value, gradients), (np.float32(0), (x, 0 * w)))


def test_an_array_that_changes_after_the_call_does_not_change_its_gradient():
    weight = np.float32([1, 2])
    _, pull = jax.vjp(lambda x: rw.launch(np.multiply, x, weight), jnp.ones(2))
    weight[:] = 0
    np.testing.assert_array_equal(pull(jnp.ones(2))[0], [1, 2])


def test_the_way_through_the_host_that_other_platforms_take():
    from rowwise.interop.jax.primitive import _through_the_host

    x = normal((3, 4))[0]
    [equation] = jax.make_jaxpr(rw.kernel(lambda x: (np.argmax(x), x * 2)))(x).eqns
    column, doubled = jax.jit(partial(_through_the_host, **equation.params))(x)
    assert_same((column, doubled), (x.argmax(-1).astype(np.int32), x * 2))


def test_a_body_may_capture_an_array_that_is_not_traced():
    weight = jnp.arange(3.0)
    np.testing.assert_array_equal(jax.jit(rw.kernel(lambda x: weight * x + weight))(jnp.ones(3)), [0, 2, 4])


def test_explain_takes_tracers():
    x, seen = normal((3, 4))[0], []
    jax.eval_shape(lambda x, eps: seen.append(rw.rms_norm.explain(x, eps=eps)), x, 0.5)
    assert seen[0].params == rw.rms_norm.explain(x, eps=0.5).params


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, n: rw.sum(x, axis=n), TypeError, "'axis' is static.*static_argnames"),
        (lambda x, n: rw.vector_norm(x, ord=n), TypeError, "'ord' is static.*static_argnames"),
        (lambda x, n: rw.softmax(x, out=np.empty((2, 3))), TypeError, "leave out= out"),
        (lambda x, n: rw.sum(x + 1j), TypeError, "complex"),
        (lambda x, n: rw.max(x[:, :0], axis=1), ValueError, "zero-size|empty"),
        (lambda x, n: rw.rms_norm(x, x[0, :2]), ValueError, "PerColumn"),
        (lambda x, n: rw.launch(lambda row: row * n, x), rw.TraceError, "pass it.* as an argument"),
        (lambda x, n: rw.launch(lambda row: n * row, x), rw.TraceError, "pass it.* as an argument"),
    ],
)
def test_misuse_is_refused_while_tracing(call, error, message):
    with pytest.raises(error, match=message):
        jax.eval_shape(call, np.ones((2, 3), np.float32), 1)


def test_a_fault_in_the_data_is_raised():
    logits, labels = np.ones((2, 3), np.float32), np.array([0, 3])
    with pytest.raises(IndexError) as plain:
        jax.vmap(rw.cross_entropy)(logits, labels)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=str(plain.value)[:20]):
        jax.jit(rw.cross_entropy)(logits, labels).block_until_ready()


def keep_to_devices():
    second = jax.devices("cpu")[1]
    for dtype in ("float32", "bfloat16"):
        x = jax.device_put(np.ones((4, 6), jnp.dtype(dtype)), second)
        for call in (rw.softmax, rw.argmax, jax.jit(rw.softmax), jax.vmap(rw.softmax), jax.grad(rw.sum)):
            assert call(x).devices() == {second}
    with jax.default_device(second):
        x = jnp.ones(3)
    assert (rw.softmax(x).devices(), rw.softmax(x).committed) == ({second}, False)


def take_shards():
    x, w = normal((4, 6), (6,))
    expected = jax.jit(lambda x, w: (their_norm(x, w), jax.grad(lambda *a: their_norm(*a).sum(), (0, 1))(x, w)))(x, w)

    def with_gradients(norm):
        return lambda x, w: (norm(x, w), jax.grad(lambda *args: norm(*args).sum(), (0, 1))(x, w))

    for kind in (jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit):
        mesh = jax.make_mesh((2,), ("shard",), (kind,), devices=jax.devices("cpu"))
        for spec in (jax.P(None, "shard"), jax.P("shard")):
            sharded = jax.device_put(x, jax.NamedSharding(mesh, spec))
            assert rw.softmax(sharded).sharding == sharded.sharding
            assert_close(rw.sum(sharded, axis=0), x.sum(0))
            with jax.set_mesh(mesh):
                assert_same(jax.jit(with_gradients(our_norm))(sharded, w), expected)
        each_shard = jax.shard_map(our_norm, mesh=mesh, in_specs=(spec, jax.P()), out_specs=spec)
        with jax.set_mesh(mesh):
            assert_same(with_gradients(our_norm)(sharded, w), expected)
            for norm in (jax.vmap(our_norm, (0, None)), each_shard):
                assert_same(jax.jit(with_gradients(norm))(sharded, w), expected)


def run_many_times_without_waiting():
    def in_a_callback(x):
        return jax.pure_callback(rw.softmax, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    for softmax in map(jax.jit, (rw.softmax, in_a_callback)):
        x = jnp.ones((512, 512), jnp.bfloat16)
        results = [softmax(x) for _ in range(100)]
        for _ in range(100):
            x = softmax(x) * 2
        assert (results[-1][0, 0], x[0, 0]) == (2**-9, 2**-8)


def on_two_devices():
    keep_to_devices()
    take_shards()
    run_many_times_without_waiting()


def test_devices_shards_and_callbacks():
    isolated(on_two_devices, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=2)


def test_groups_under_jit_and_grad():
    x, labels = jnp.arange(6.0), np.array([1, 0, 1, 1, 0, 4])
    np.testing.assert_array_equal(rw.sum(x, by=jnp.asarray(labels)), [5, 5, 5])
    np.testing.assert_array_equal(jax.jit(lambda x: rw.cumsum(x, by=labels))(x), [0, 1, 2, 5, 5, 5])
    np.testing.assert_allclose(jax.grad(lambda x: rw.mean(x, by=labels).sum())(x), 1 / np.bincount(labels)[labels])
    with pytest.raises(TypeError, match="capture"):
        jax.jit(lambda x, by: rw.sum(x, by=by))(x, labels)
