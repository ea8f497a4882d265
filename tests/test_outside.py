"""Whatever a body reads from outside itself, a change in it is seen on the next call."""

import argparse
import collections
import contextlib
import contextvars
import dataclasses
import enum
import functools
import gc
import logging
import operator
import os
import sys
import threading
import tracemalloc
import types
import typing
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_array_equal

import rowwise as rw
from rowwise import recent
from rowwise.calls import traces
from rowwise.outside import contents, take_snapshot, walk

X = np.arange(1.0, 9.0).reshape(2, 4)


@dataclasses.dataclass
class Settings:
    scale: float = 2.0
    step: int = 0


class Slotted:
    __slots__ = ("scale",)


class Attributes(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__


class Total(rw.ReduceSum):
    factor = 2

    def finish(self, state):
        return state[0] * self.factor


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


MEMO = """
memo = {}
def window(n):
    if n not in memo:
        memo[n] = np.arange(n)
    return memo[n]
body = lambda r: r * window(len(r))
"""

# Each defines `body`, and then changes what it reads. The right values are those of plain Python, row by row.
CHANGES = {
    "global": ("G = 2; body = lambda r: r * G", "G = 5"),
    "sign of zero": ("G = 0.0; body = lambda r: r / G", "G = -0.0"),
    "shadowed built-in": ("body = lambda r: r * abs(-2)", "abs = float"),
    "helper's global": ("G = 2; helper = lambda: G; body = lambda r: r * helper()", "G = 5"),
    "helper": ("helper = lambda r: r; outer = lambda r: helper(r); body = lambda r: outer(r)", "helper = np.square"),
    "recursive helper": ("G = 2; f = lambda r, n: f(r * G, n - 1) if n else r; body = lambda r: f(r, 2)", "G = 5"),
    "comprehension": ("G = 2; body = lambda r: sum([r * G for _ in range(2)])", "G = 5"),
    "helper's cell": (
        "f = (lambda s: lambda: s)(2); body = lambda r: r * f()",
        "f.__closure__[0].cell_contents = 5",
    ),
    "code": ("body = lambda r: r * 2", "body.__code__ = (lambda r: r * 5).__code__"),
    "helper's code": ("f = lambda: 2; body = lambda r: r * f()", "f.__code__ = (lambda: 5).__code__"),
    "defaults": ("body = lambda r, s=2.0: r * s", "body.__defaults__ = (5.0,)"),
    "keyword default": ("body = lambda r, *, s=2: r * s", "body.__kwdefaults__['s'] = 5"),
    "dict default": ("d = {'s': 2}; body = lambda r, d=d: r * d['s']", "d['s'] = 5"),
    "array default": ("w = np.ones(4); body = lambda r, w=w: r * w + W.sum(); W = w", "w[1] = 5"),
    "static array default": ("w = np.ones(4)\ndef body(r, w: rw.Static = w): return r * w", "w[1] = 5"),
    "helper's default": ("w = np.ones(4); f = lambda w=w: w; body = lambda r, v=w: r * f()", "w[1] = 5"),
    "function attribute": ("def body(r): return r * body.s\nbody.s = 2", "body.s = 5"),
    "module attribute": ("m = types.ModuleType('m'); m.s = 2; body = lambda r: r * m.s", "m.s = 5"),
    "module's __getattr__": (
        "G = 2; m = types.ModuleType('m'); m.__getattr__ = lambda name: G; body = lambda r: r * m.s",
        "G = 5",
    ),
    "import in the body": ("def body(r):\n import settings\n return r * settings.scale", "settings.scale = 5"),
    "import from": ("def body(r):\n from settings import scale\n return r * scale", "settings.scale = 5"),
    "globals()": ("G = 2; body = lambda r: r * globals()['G']", "G = 5"),
    "class attribute": ("class C: s = 2\nbody = lambda r: r * C.s", "C.s = 5"),
    "made-up class": ("C = types.new_class('C'); C.s = 2; body = lambda r: r * C.s", "C.s = 5"),
    "inherited attribute": ("class B: s = 2\nclass C(B): pass\nc = C(); body = lambda r: r * c.s", "B.s = 5"),
    "overridden attribute": ("class B: s = 2\nclass C(B): pass\nbody = lambda r: r * C.s", "C.s = 5"),
    "shadowed attribute": ("class C: s = 2\nc = C(); body = lambda r: r * c.s", "c.s = 5"),
    "new attribute": ("c = Settings(); body = lambda r: r * getattr(c, 'gain', 2)", "c.gain = 5"),
    "computed name": ("c = Settings(); body = lambda r: r * getattr(c, 'sca' + 'le'.lower())", "c.scale = 5"),
    "computed method": (
        "G = 2\nclass C: f = lambda self: G\nc = C(); body = lambda r: r * getattr(c, 'F'.lower())()",
        "G = 5",
    ),
    "comparison": ("c = Settings(); body = lambda r: r * (2 if c == Settings() else 5)", "c.step = 1"),
    "asdict": ("c = Settings(); body = lambda r: r * sum(dataclasses.asdict(c).values())", "c.step = 5"),
    "vars": ("c = Settings(); body = lambda r: r * vars(c)['scale']", "c.scale = 5"),
    "match": ("c = Settings()\ndef body(r):\n match c:\n  case Settings(s): return r * s", "c.scale = 5"),
    "alias": ("c = Settings()\ndef body(r):\n d = c\n return r * d.scale", "c.scale = 5"),
    "either": ("a, b = Settings(), Settings(); body = lambda r: r * (a if r.ndim else b).scale", "a.scale = 5"),
    "passed on": ("c = Settings(); f = lambda r, c: r * c.scale; body = lambda r: f(r, c)", "c.scale = 5"),
    "returned": ("c = Settings(); f = lambda: c; body = lambda r: r * f().scale", "c.scale = 5"),
    "slot": ("c = Slotted(); c.scale = 2; body = lambda r: r * c.scale", "c.scale = 5"),
    "namespace": ("c = types.SimpleNamespace(s=2); body = lambda r: r * (lambda c: c.s)(c)", "c.s = 5"),
    "argparse": ("c = argparse.Namespace(s=2); body = lambda r: r * c.s", "c.s = 5"),
    "attribute dict": ("c = Attributes(s=2); body = lambda r: r * c.s", "c.s = 5"),
    "proxy": (
        "class C:\n def __getattr__(self, name): return getattr(inner, name)\n"
        "inner, c = Settings(), C(); body = lambda r: r * c.scale",
        "inner.scale = 5",
    ),
    "property": (
        "class C:\n n = 2\n s = property(lambda self: self.n * 1.5)\nc = C(); body = lambda r: r * c.s",
        "c.n = 5",
    ),
    "cached property": (
        "class C:\n n = 2\n s = functools.cached_property(lambda self: self.n)\nc = C(); body = lambda r: r * c.s",
        "c.n = 5; del c.s",
    ),
    "descriptor": (
        "class D:\n def __get__(self, c, _): return c.n\nclass C: s, n = D(), 2\nc = C(); body = lambda r: r * c.s",
        "c.n = 5",
    ),
    "method": ("class C:\n s = 2\n def f(self, r): return r * self.s\nc = C(); body = c.f", "c.s = 5"),
    "replaced method": ("class C: f = lambda self: 2\nc = C(); body = lambda r: r * c.f()", "C.f = lambda self: 5"),
    "instance's method": ("class C: f = lambda self: 2\nc = C(); body = lambda r: r * c.f()", "c.f = lambda: 5"),
    "decorated method": (
        "class C:\n s = 2\n @passing_through\n def f(self, r): return r * self.s\nc = C(); body = c.f",
        "c.s = 5",
    ),
    "class method": (
        "class C:\n s = 2\n f = classmethod(lambda cls, r: r * cls.s)\nbody = lambda r: C.f(r)",
        "C.s = 5",
    ),
    "static method": ("G = 2\nclass C: f = staticmethod(lambda r: r * G)\nbody = lambda r: C().f(r)", "G = 5"),
    "super": (
        "class B:\n def f(self): return self.s\nclass C(B):\n def f(self): return super().f() + 1\n"
        "c = C(); c.s = 2; body = lambda r: r * c.f()",
        "c.s = 5",
    ),
    "constructor": (
        "G = 2\nclass C:\n def __init__(self): self.s = G\nbody = lambda r: r * C().s",
        "G = 5",
    ),
    "callable object": ("class C:\n s = 2\n def __call__(self, r): return r * self.s\nbody = C()", "body.s = 5"),
    "operator": (
        "class C:\n s = 2\n __getitem__ = lambda self, i: self.s\nc = C(); body = lambda r: r * c[0]",
        "c.s = 5",
    ),
    "enum's method": (
        "G = 2\nclass E(enum.Enum):\n A = 1\n def f(self): return G\nbody = lambda r: r * E.A.f()",
        "G = 5",
    ),
    "named tuple": (
        "class P(typing.NamedTuple): w: list\np = P([2]); body = lambda r: r * p.w[0]",
        "p.w[0] = 5",
    ),
    "container's own method": (
        "class C(list): add = lambda self, r: r + self[0]\nc = C([2]); body = lambda r: c.add(r)",
        "c[0] = 5",
    ),
    "mock": ("from unittest import mock; c = mock.Mock(s=2); body = lambda r: r * c.s", "c.s = 5"),
    "method under a library's decorator": (
        "class C:\n s = 2\n @np.errstate()\n def f(self, r): return r * self.s\nc = C(); body = c.f",
        "c.s = 5",
    ),
    "nested": ("d = {'a': [{'s': 2}]}; body = lambda r: r * d['a'][0]['s']", "d['a'][0]['s'] = 5"),
    "computed key": ("d = {4: [2]}; body = lambda r: r * d[len(r)][0]", "d[4][0] = 5"),
    "new key": ("d = {}; body = lambda r: r * d.get('s', 2)", "d['s'] = 5"),
    "keywords": ("d = {'a_min': 2, 'a_max': 3}; body = lambda r: np.clip(r, **d)", "d['a_max'] = 5"),
    "list": ("w = [1, 2, 3, 4]; body = lambda r: r * w", "w.reverse()"),
    "last item": ("w = [2]; body = lambda r: r * w[-1]", "w.append(5)"),
    "list of steps": (
        "steps = [np.sqrt]; body = lambda r: functools.reduce(lambda x, f: f(x), steps, r)",
        "steps.append(np.negative)",
    ),
    "set": ("on = {'a'}; body = lambda r: r * 2 if 'a' in on else r", "on.remove('a'); on.add('b')"),
    "deque": ("d = collections.deque([2], 1); body = lambda r: r * sum(d)", "d.append(5)"),
    "default dict": ("d = collections.defaultdict(lambda: 2); body = lambda r: r * d['s']", "d['s'] = 5"),
    "chain map": ("d = {'s': 2}; c = collections.ChainMap({}, d); body = lambda r: r * c['s']", "d['s'] = 5"),
    "read-only view": ("d = {'s': 2}; c = types.MappingProxyType(d); body = lambda r: r * c['s']", "d['s'] = 5"),
    "bound get": ("d = {'s': 2}; get = d.get; body = lambda r: r * get('s')", "d['s'] = 5"),
    "array": ("w = np.ones(4); body = lambda r: r * w", "w[2] = 5"),
    "array's view": ("m = np.ones((4, 3)); w = m[:, 1]; body = lambda r: r * w", "m[2, 1] = 5"),
    "array's method": ("m = np.ones((3, 4)); body = lambda r: r * m.sum(0)", "m[2, 1] = 5"),
    "array's shape": ("m = np.ones((3, 4)); body = lambda r: r * m.shape[0]", "m.resize(2, 6)"),
    "masked array": ("m = np.ma.masked_less([1, 2, 3], 2); body = lambda r: r * m.sum()", "m[2] = np.ma.masked"),
    "0-d array": ("s = np.array(2.0); body = lambda r: r * s", "s[()] = 5"),
    "record": ("t = np.ones(1, [('s', 'f8')]); p = t[0]; body = lambda r: r * p['s']", "t['s'] = 5"),
    "object array": ("t = np.array([Settings()]); body = lambda r: r * t[0].scale", "t[0].scale = 5"),
    "row of a large array": ("m = np.ones((10**5, 4)); body = lambda r: r * m[7]", "m[7, 1] = 5"),
    "all of a large array": ("m = np.ones((10**5, 4)); body = lambda r: r * m.max()", "m *= 5"),
    "bytearray": ("b = bytearray([2]); body = lambda r: r * b[0]", "b[0] = 5; b.append(1)"),
    "partial": ("c = Settings(); body = functools.partial(lambda r, c: r * c.scale, c=c)", "c.scale = 5"),
    "decorator": ("G = 2; body = passing_through(lambda r: r * G)", "G = 5"),
    "library's decorator": ("G = 2; body = np.errstate(all='ignore')(lambda r: r * G)", "G = 5"),
    "context manager": (
        "G = 2\n@contextlib.contextmanager\ndef f(): yield G\ndef body(r):\n with f() as s: return r * s",
        "G = 5",
    ),
    "single dispatch": (
        "f = functools.singledispatch(lambda r: r); body = lambda r: f(r)",
        "f.register(np.ndarray, lambda r: r * 5)",
    ),
    "cached settings": ("f = functools.lru_cache(Settings); body = lambda r: r * f().scale", "f().scale = 5"),
    "cleared cache": (
        "G = iter([2, 5]); f = functools.cache(functools.partial(next, G)); body = lambda r: r * f()",
        "f.cache_clear()",
    ),
    "inlined kernel": ("G = 2; inner = rw.kernel(lambda r: r * G); body = lambda r: inner(r) + 1", "G = 5"),
    "launch in a body": ("G = 2; f = lambda r: r * G; body = lambda r: rw.launch(f, r)", "G = 5"),
    "weak reference": ("c = Settings(); ref = weakref.ref(c); body = lambda r: r * ref().scale", "c.scale = 5"),
    "weak proxy": ("c = Settings(); p = weakref.proxy(c); body = lambda r: r * p.scale", "c.scale = 5"),
    "context variable": ("v = contextvars.ContextVar('v', default=2); body = lambda r: r * v.get()", "v.set(5)"),
    "thread-local": ("t = threading.local(); t.s = 2; body = lambda r: r * t.s", "t.s = 5"),
    "environ": ("body = lambda r: r * int(os.environ['SCALE'])", "os.environ['SCALE'] = '5'"),
    "environ.get": ("body = lambda r: r * int(os.environ.get('SCALE', 1))", "del os.environ['SCALE']"),
    "getenv": ("name = 'SCALE'; body = lambda r: r * int(os.getenv(name))", "os.environ['SCALE'] = '5'"),
    "library's object": ("p = np.polynomial.Polynomial([2]); body = lambda r: r * p(1)", "p.coef[0] = 5"),
    "frozen distribution": ("d = scipy.stats.norm(loc=2); body = lambda r: r * d.mean()", "d.kwds['loc'] = 5"),
    "own module": ("G = 2; body = lambda r: r * getattr(sys.modules[__name__], 'G')", "G = 5"),
    "getenv's keywords": ("body = lambda r: r * int(os.getenv(default='1', key='SCALE'))", "os.environ['SCALE'] = '5'"),
    "environ.get's keywords": (
        "body = lambda r: r * int(os.environ.get(default='1', key='SCALE'))",
        "os.environ['SCALE'] = '5'",
    ),
    "key in a dict": ("d = {}; body = lambda r: r * 2 if 's' in d else r", "d['s'] = 5"),
    "eval": ("c = Settings(); body = lambda r: eval('r * c.scale')", "c.scale = 5"),
    "attrgetter": ("c, get = Settings(), operator.attrgetter('scale'); body = lambda r: r * get(c)", "c.scale = 5"),
    "methodcaller": (
        "class C(Settings): f = lambda self: self.scale\n"
        "c, call = C(), operator.methodcaller('f'); body = lambda r: r * call(c)",
        "c.scale = 5",
    ),
    "default factory": (
        "G = 2; C = dataclasses.make_dataclass('C', [('s', int, dataclasses.field(default_factory=lambda: G))])\n"
        "body = lambda r: r * C().s",
        "G = 5",
    ),
    "frompyfunc": ("G = 2; f = np.frompyfunc(lambda i: i * G, 1, 1); body = lambda r: r * f(1)", "G = 5"),
    "dict's view": ("d = {'s': 2}; v = d.values(); body = lambda r: r * sum(v)", "d['s'] = 5"),
    "ordered dataclass": (
        "C = dataclasses.make_dataclass('C', 'ps', order=True); L = [C(1, 2), C(0, 5)]; body = lambda r: r * max(L).s",
        "L[1].p = 9",
    ),
    "dataclass as a key": (
        "C = dataclasses.make_dataclass('C', 's', unsafe_hash=True); c, d = C(2), {C(2): 2, C(5): 5}\n"
        "body = lambda r: r * d[c]",
        "c.s = 5",
    ),
    "dataclass in a list": (
        "c, L = Settings(), [Settings(5), Settings()]; body = lambda r: r * L.index(c)",
        "c.scale = 5",
    ),
    "list of dataclasses": ("L = [Settings()]; body = lambda r: r * (Settings() in L)", "L[0].scale = 5"),
    "long list": ("w = [*range(5000)]; body = lambda r: r * w[len(r)]", "w[4] = 5"),
    "long dict of pairs": ("d = {i: (i, 2) for i in range(5000)}; body = lambda r: r * d[len(r)][1]", "d[4] = 4, 5"),
    "dict that forwards": (
        "class C(dict): __getattr__ = lambda self, name: self[name]\nc = C(s=2); body = lambda r: r * c.s",
        "c['s'] = 5",
    ),
    "memo's entry": (MEMO, "memo[4][:] = 5"),
    "replaced entry of a memo": (MEMO, "memo[4] = memo[5] = 5"),
    "table that is also written": (
        "d = {}\ndef body(r):\n d[r.ndim] = 1\n return r * d.get(len(r), 2)",
        "d[4] = 5",
    ),
    "bounded cache, cleared": (
        "G = iter([2, 5]); f = functools.lru_cache(1)(functools.partial(next, G)); body = lambda r: r * f()",
        "f.cache_clear(); f()",
    ),
}


@pytest.fixture
def define(monkeypatch):
    """Runs source text in a fresh module's namespace, which it returns."""
    settings = types.ModuleType("settings")
    settings.scale = 2
    monkeypatch.setitem(sys.modules, "settings", settings)
    monkeypatch.setenv("SCALE", "2")
    monkeypatch.setenv("OTHER", "")
    modules = (
        operator,
        argparse,
        collections,
        contextlib,
        contextvars,
        enum,
        logging,
        os,
        scipy,
        settings,
        typing,
        weakref,
    )

    def run(source):
        monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
        namespace = vars(module)
        namespace |= {**globals(), **{each.__name__: each for each in modules}, "__name__": "example"}
        exec(source, namespace)
        return namespace

    return run


@pytest.mark.filterwarnings("ignore:divide by zero", "ignore:the body is traced", "error:the body reads")
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_seen(name, define):
    source, change = CHANGES[name]
    namespace = define(source)
    body = namespace["body"]
    kernel, passed = rw.kernel(body), rw.kernel(lambda r, function: function(r))
    results = []
    for statement in ("", change):
        exec(statement, namespace)
        for call in (kernel, kernel, lambda x: rw.launch(body, x), lambda x: passed(x, body)):
            assert_array_equal(call(X), expected := [body(row) for row in X])
        results.append(expected)
    assert not np.array_equal(*results)


@pytest.mark.parametrize("make", [Settings, Slotted, Attributes, types.SimpleNamespace, lambda: type("C", (), {})])
def test_an_attribute_of_a_static_argument(make):
    direct, nested = rw.kernel(lambda r, c: r * c.scale), rw.kernel(lambda r, held: r * held[0].scale)
    config = make()
    for config.scale in (2, 2, 2, 5, 2):
        assert_array_equal(direct(X, config), X * config.scale)
        assert_array_equal(nested(X, (config,)), X * config.scale)


def test_a_lambda_that_is_passed_reads_a_global(define):
    namespace = define(
        "k = rw.kernel(lambda r, f: f(r)); got = []\nfor G in 1., 2., 3.: got += [k(X, lambda r: r * G)]"
    )
    assert_array_equal(namespace["got"], [X, X * 2, X * 3])


def test_a_monoid_s_class_and_attributes(monkeypatch):
    held = Total()
    kernels = [
        rw.kernel(lambda r: r.reduce(Total())),
        rw.kernel(lambda r: r.reduce(held)),
        lambda x: rw.launch(lambda r, op: r.reduce(op), x, Total()),
    ]
    for factor in (2, 2, 5):
        monkeypatch.setattr(Total, "factor", factor)
        assert_array_equal([kernel(X) for kernel in kernels], [X.sum(1) * factor] * 3)
    held.factor = 7
    assert_array_equal(kernels[1](X), X.sum(1) * 7)


def test_tables():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"w": [1.0, 2, 3, 4], "name": list("abcd")})
    kernel = rw.kernel(lambda r: r * table.w.to_numpy())
    for table.loc[1, "w"] in (2, 2, 5):
        assert_array_equal(kernel(X), X * [1, table.w[1], 3, 4])


def test_dask_takes_the_values_at_the_call():
    array, config = pytest.importorskip("dask.array").from_array(X, (1, 2)), Settings()
    kernel = rw.kernel(lambda r: r * config.scale)
    lazy = [kernel(array) for config.scale in (2, 5)]
    assert_array_equal([each.compute(scheduler="sync") for each in lazy], [X * 2, X * 5])


def test_twins_keep_their_own_defaults():
    def with_default(w):
        return rw.kernel(lambda r, w=w: r * w)

    first, second = np.ones(4), np.ones(4)
    kernels = with_default(first), with_default(second)
    for first[:] in (1, 5):
        assert_array_equal([kernel(X) for kernel in kernels], [X * first, X])


def test_a_twin_s_own_variables_are_checked():
    def with_scale(scale):
        return rw.kernel(lambda r: r * scale)

    first, second = with_scale(2), with_scale(2)
    assert_array_equal([first(X), second(X)], [X * 2, X * 2])
    second.body.__closure__[0].cell_contents = 5
    assert_array_equal([first(X), second(X)], [X * 2, X * 5])


def test_each_thread_sees_its_own_value():
    local = threading.local()
    kernel = rw.kernel(lambda r: r * local.scale)

    def work(scale):
        local.scale = scale
        return all((kernel(X) == X * scale).all() for _ in range(50))

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(work, [2, 3, 4]))


def test_an_array_is_compared_whole_up_to_the_stated_size():
    weights = np.ones(contents.MAX_COMPARED_BYTES // 8)
    kernel = rw.kernel(lambda r: r * weights.sum())
    for weights[1] in (1, 5):
        assert_array_equal(kernel(X), X * weights.sum())


# Each defines `body`, and then does something that must not have it traced again.
NO_CHANGES = {
    "other attribute": ("c = Settings(); body = lambda r: r * c.scale", "c.step += 1"),
    "other attribute, passed on": ("c = Settings(); f = lambda c: c.scale; body = lambda r: r * f(c)", "c.step += 1"),
    "other attribute of self": (
        "class C(Settings): f = lambda self, r: r * self.scale\nc = C(); body = c.f",
        "c.step += 1",
    ),
    "other item": ("d = {'s': 2, 'n': 0}; body = lambda r: r * d['s'] * d.get('s')", "d['n'] += 1"),
    "other variable": ("body = lambda r: r * int(os.getenv('SCALE'))", "os.environ['OTHER'] += '1'"),
    "equal value": ("c = Settings(); body = lambda r: r * c.scale", "c.scale = c.scale + 0.0"),
    "equal array": ("w = np.ones(4); body = lambda r: r * w", "w = np.ones(4)"),
    "only the shape": ("w = np.ones(4); body = lambda r: r * w.shape[0]", "w += 1"),
    "array default": ("w = np.ones(4); body = lambda r, w=w: r * w", "w += 1"),
    "partial's array": ("w = np.ones(4); body = functools.partial(lambda r, w: r * w, w=w)", "w += 1"),
    "list of traces": ("seen = []; body = lambda r: seen.append(r) or r", "seen.append(1)"),
    "counter": ("n = 0\ndef body(r):\n global n\n n += 1\n return r", "n += 1"),
    "counting attribute": ("c = Settings()\ndef body(r):\n c.step += 1\n c.step = c.step + 1\n return r", "c.step = 0"),
    "counting item": ("n = [0]\ndef body(r):\n n[0] += 1\n n[0] = n[0] + 1\n return r", "n[0] = 0"),
    "logger": ("log = logging.getLogger('x'); body = lambda r: log.debug('%s', r) or r", "log.debug('')"),
    "seeded generator": ("body = lambda r: r + np.random.default_rng(0).random(4)", "np.random.random()"),
    "getattr": ("class C(Settings): f = lambda c, r: r * getattr(c, 'scale', 1)\nc = C(); body = c.f", "c.step += 1"),
    "hasattr": (
        "c = Settings(); f = lambda c: c.scale; body = lambda r: r * f(c) if hasattr(r, 'shape') else r",
        "c.step += 1",
    ),
    "comparison nearby": (
        "c = Settings(); f = lambda c: c.scale; body = lambda r: r * f(c) if len(r) > 2 else r",
        "c.step += 1",
    ),
    "attribute dict": ("c = Attributes(s=2, step=0); body = lambda r: r * c.s", "c.step += 1"),
    "dict that forwards": (
        "class C(dict): __getattr__ = lambda self, name: self[name]\nc = C(s=2, step=0); body = lambda r: r * c.s",
        "c['step'] += 1",
    ),
    "package that reflects": (
        "package = {'__name__': 'p', '__file__': '/site-packages/p.py'}\n"
        "exec('show = lambda value, name: getattr(value, name)', package); show = package['show']\n"
        "c = Settings(); f = lambda c: c.scale; body = lambda r: r * f(c) * show(r, 'ndim')",
        "c.step += 1",
    ),
}


@pytest.fixture
def runs(monkeypatch):
    """A list that grows by one whenever a body is run."""
    runs, trace = [], traces.trace
    monkeypatch.setattr(traces, "trace", lambda *args: runs.append(None) or trace(*args))
    return runs


@pytest.mark.parametrize("name", NO_CHANGES)
def test_what_is_no_change(name, define, runs):
    source, statement = NO_CHANGES[name]
    namespace = define(source)
    kernel = rw.kernel(namespace["body"])
    for _ in range(3):
        for x in (X, X.astype(np.float32)):
            assert_array_equal(kernel(x), [namespace["body"](row) for row in x])
            exec(statement, namespace)
    assert len(runs) == 2


@pytest.mark.parametrize(
    "source",
    [
        "memo = {}; body = lambda r: r * memo.setdefault(r.dtype, np.arange(4))",
        "f = functools.cache(lambda n: np.arange(n)); body = lambda r: r * f(len(r))",
        "w = None\ndef body(r):\n global w\n if w is None: w = np.arange(4)\n return r * w",
        "n = {}\ndef body(r):\n n['all'] = n.get('all', 0) + 1\n return r * np.arange(4)",
        "c = Settings()\ndef body(r):\n c.row = r * np.arange(4)\n return c.row",
    ],
)
def test_a_body_that_keeps_a_memo_settles(source, define, runs):
    body = define(source)["body"]
    for call in (rw.kernel(body), lambda x, passed=rw.kernel(lambda r, f: f(r)): passed(x, body)):  # noqa: B008
        counts = []
        for _ in range(4):
            for _ in range(2):
                assert_array_equal(call(X), X * np.arange(4))
            counts.append(len(runs))
        assert counts[0] == counts[-1]


def test_going_back_to_an_earlier_value_finds_its_trace(runs):
    config = Settings()
    kernel = rw.kernel(lambda r: r * config.scale)
    for config.scale in (2, 5, 2, 5):
        assert_array_equal(kernel(X), X * config.scale)
    assert len(runs) == 2


def test_equal_frozen_arguments_share_a_trace(runs):
    @dataclasses.dataclass(frozen=True)
    class Frozen:
        scale: float

    kernel = rw.kernel(lambda r, c: r * c.scale)
    for scale in (2, 2, 5, 2):
        assert_array_equal(kernel(X, Frozen(scale)), X * scale)
    assert len(runs) == 2


@pytest.mark.parametrize(
    "source",
    [
        "k = rw.kernel(lambda r: r * scale)\nfor scale in np.arange(30.0).tolist(): k(X)",
        "def f(scale): rw.launch(lambda r: r * scale, X)\nfor s in range(30): f(s + 0.5)",
        "make = lambda scale: rw.kernel(lambda r: r * scale)\nfor s in range(30): make(s + 0.5)(X)",
        "k = rw.kernel(lambda r, scale: r * scale.step)\nc = Settings()\nfor c.step in range(30): k(X, c)",
    ],
)
def test_a_value_that_keeps_changing_warns_once(source, define):
    with pytest.warns(RuntimeWarning, match="traced again for every value of '?scale") as caught:
        define(source)
    assert [each.filename for each in caught] == ["<string>"]


def test_kernels_that_live_side_by_side_do_not_warn():
    layers = [rw.kernel((lambda scale: lambda r: r * scale)(number + 0.5)) for number in range(15)]
    with warnings.catch_warnings(action="error"):
        assert [layer(X)[0, 0] for layer in layers] == [number + 0.5 for number in range(15)]


def test_too_much_to_check_warns(monkeypatch):
    monkeypatch.setattr(walk, "MAX_STEPS", 50)
    many = [Settings() for _ in range(100)]
    with pytest.warns(RuntimeWarning, match="may go unseen"):
        assert_array_equal(rw.launch(lambda r: r * sum(each.scale for each in many), X), X * 200)


def test_an_object_that_cannot_be_checked_warns():
    class Odd:
        __eq__, __hash__ = None, lambda _: 1 // 0

    odd = Odd()
    with pytest.warns(RuntimeWarning, match="unseen"):
        assert_array_equal(rw.launch(lambda r: r if odd else -r, X), X)


@pytest.mark.filterwarnings("ignore:the body is traced again")
@pytest.mark.parametrize("is_passed", [False, True])
def test_caches_are_bounded_in_bytes(is_passed, monkeypatch):
    for module in (recent, traces):
        monkeypatch.setattr(module, "MAX_BYTES", 2 << 20)
    x, passed = np.ones(2**16), rw.kernel(lambda r, function: function(r))
    gc.disable()
    tracemalloc.start()
    try:
        for number in range(24):
            body = (lambda w: lambda r: (r * w).max())(np.full(len(x), float(number)))
            assert (passed(x, body) if is_passed else rw.launch(body, x)) == number
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < 8 << 20  # Keeping all would take 24 MB.


@pytest.mark.parametrize(
    "source",
    [
        MEMO,
        "window = functools.cache(lambda n: np.arange(n)); body = lambda r: r * window(len(r))",
        "window = functools.lru_cache(2)(lambda n: np.arange(n)); body = lambda r: r * window(len(r))",
    ],
)
def test_other_code_may_fill_a_memo(source, define, runs):
    namespace = define(source)
    kernel, counts = rw.kernel(namespace["body"]), []
    for length in range(5, 10):
        assert_array_equal(kernel(X), X * np.arange(4))
        namespace["window"](length)
        counts.append(len(runs))
    assert counts[0] == counts[-1]


def test_a_memo_s_entry_is_checked_from_when_a_trace_reads_it(define):
    namespace = define(MEMO)
    kernel = rw.kernel(namespace["body"])
    kernel(X)
    window = namespace["window"](3)
    for window[1] in (1, 5):
        assert_array_equal(kernel(X[:, :3]), X[:, :3] * window)


def test_a_table_is_read_in_its_own_dtypes():
    pandas = pytest.importorskip("pandas")
    times = pandas.date_range("2020", periods=3, tz="UTC")
    table = pandas.DataFrame(
        {"t": times, "c": pandas.Categorical(list("aba")), "p": pandas.period_range("2020", periods=3)}
    )
    narrow = pandas.DataFrame(np.ones((40_000, 4), np.float32))
    table.attrs["k"] = 1

    def body(r):
        return r * table.t[0].day * (table.c == "a").sum() * table.p[0].day * table.attrs["k"] * narrow.iloc[5, 0]

    kernel = rw.kernel(body)
    changes = [(table.attrs, "k", 2), (narrow.iloc, (5, 0), 3), (table.loc, (0, "t"), times[1])]
    changes += [(table.loc, (1, "c"), "a"), (table.loc, (0, "p"), table.p[2])]
    for owner, key, value in changes:
        before = kernel(X)
        owner[key] = value
        assert_array_equal(kernel(X), body(X))
        assert not np.array_equal(before, body(X))
    assert "Timestamp" not in repr(contents.reader_for(table)(table))


@pytest.mark.parametrize(
    "source",
    [
        "many = [[Settings() for _ in range(900)] for _ in range(9)]; body = lambda r: r * len(repr(many))",
        "many = {i: {'s': 2} for i in range(5000)}; body = lambda r: r * many[len(r)]['s']",
        "name = 'settings'; body = lambda r: r * vars(sys.modules[name])['scale']",
    ],
)
def test_the_work_of_a_walk_is_bounded(source, define, monkeypatch):
    monkeypatch.setattr(walk, "MAX_STEPS", 500)
    snapshot = take_snapshot(define(source)["body"])
    assert not snapshot.is_complete
    assert len(snapshot.parts) <= 500


def test_a_package_has_a_share_of_the_steps(monkeypatch):
    monkeypatch.setattr(walk, "MAX_PACKAGE_STEPS", 50)
    package = {"__name__": "p", "__file__": "/site-packages/p.py", "many": [[[0]] for _ in range(100)]}
    exec("log = lambda: len(many)", package)
    log, held = package["log"], [[[[Settings()]]]]
    snapshot = take_snapshot(lambda r: log() and r * held[r.ndim - 1][0][0][0].scale)
    assert not snapshot.is_complete
    assert snapshot.holds()
    held[0][0][0][0].scale = 5
    assert not snapshot.holds()


def test_the_date_from_text_does_not_stand_still(monkeypatch):
    now = [0]
    monkeypatch.setattr("time.time", lambda: now[0])
    snapshot = take_snapshot(lambda r: r * np.datetime64("now").astype(int))
    assert [snapshot.holds() for now[0] in (0.5, 1)] == [True, False]
