"""Random functions with branches, loops, early exits, masks and assignments, against Python row by row."""

import random
import textwrap

import pytest
from support.row_by_row import assert_as_numpy, body_from, gappy
from support.turns import EXHAUSTIVE

import rowwise as rw

NUMBERS = [
    "a",
    "b",
    "x[0]",
    "y[-1]",
    "x.sum()",
    "len(x[x > a])",
    "len(kept)",
    "sum(kept)",
    "np.cumsum(y)[a % len(y)]",
    "3",
]
SIMPLE = [
    "a = ({n} + {n}) % 11",
    "b = max({n}, {n}) % 13 - min({n}, 2)",
    "a, b = b, a",
    "b = {n} if {t} else {n}",
    "x[{n} % len(x)] = {n} % 5",
    "y[y > {n}] -= 1",
    "y = (np.roll(y, 1) + {n}) % 7",
    "x[: {n} % 4] = b % 3",
    "y = np.sort(y)",
    "b = x[x > {n}].sum() % 17",
]


class Writer:
    def __init__(self, seed):
        self.pick, self.names = random.Random(seed).choice, iter("ijklmnopqrstuvw")

    def filled(self, form, known):
        while "{t}" in form:
            test = self.pick(
                ["{n} > {n}", "{n} % 2", "not {n} < 1", "{n} > 0 and {n} != 2", "{n} < 0 or (y > 5).any()"]
            )
            form = form.replace("{t}", test, 1)
        while "{n}" in form:
            form = form.replace("{n}", self.pick(NUMBERS + 2 * known), 1)
        return form

    def block(self, depth, known, loops):
        lines = [line for _ in range(self.pick([1, 2, 2, 3])) for line in self.statement(depth, known, loops)]
        return textwrap.indent("\n".join(lines), "    ").splitlines()

    def statement(self, depth, known, loops):
        kind = self.pick(["simple"] * 3 + ["if", "exit"] + ["if", "for", "while"] * (depth < 2))
        if kind == "simple" or depth > 2:
            return [self.filled(self.pick(SIMPLE + ["kept.append({n} % 9)"] * ("while" not in loops)), known)]
        if kind == "exit":
            exits = ["return a + y[0] * 0, b + y[0] * 0, x, y, len(kept)", *["break", "continue"] * bool(loops)]
            return [self.filled("if {t} and {t}:", known), f"    {self.pick(exits)}"]
        if kind == "if":
            otherwise = ["else:", *self.block(depth + 1, known, loops)] if self.pick([0, 1]) else []
            return [self.filled("if {t}:", known), *self.block(depth + 1, known, loops), *otherwise]
        name = next(self.names)
        if kind == "for":
            over = self.pick(
                ["x", "range(len(x))", "range({n} % 4)", "y[y > 2]", "range(2)", "range(len(y) - 1, 0, -3)"]
            )
            head = [self.filled(f"for {name} in {over}:", known)]
        else:
            head = [f"{name} = 0", self.filled(f"while {name} < 5 and ({{t}}):", known), f"    {name} += 1"]
        return [*head, *self.block(depth + 1, [*known, name], [*loops, kind])]


@pytest.mark.parametrize("seed", range(1000 if EXHAUSTIVE else 60))
def test_a_random_program(seed, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "eager" if seed % 6 == 0 else "off")
    writer = Writer(seed)
    lines = [line for _ in range(3) for line in writer.statement(0, [], [])]
    lines = ["a, b, kept = 1, y[0], []", *lines, "return a + y[0] * 0, b + y[0] * 0, x, y, len(kept)"]
    print("\n".join(lines))
    length = writer.pick([3, 9, 13, 35])
    arrays = gappy(length, "int64", rows=19), gappy(length, "int64", seed=1, rows=19)
    try:
        assert assert_as_numpy(body_from("x, y", *lines), *arrays, order=writer.pick("CF")) == 19
    except rw.TraceError as error:
        if "may share its memory" not in str(error):
            raise
        pytest.skip("a row is rebound on one path and written to on another, which docs/masks.md says is refused")
