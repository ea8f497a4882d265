"""The race's machinery. No time is held against a target here."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

# Last, so that an installed rowwise is still found before the checkout's.
sys.path.append(str(Path(__file__).parents[1]))

from support import workloads

from bench import checking, contenders, race, report
from bench.cases import CASES, Case
from bench.contenders import arithmetic, limit, with_rowwise
from bench.sweep import Timing, slow_table, summary
from bench.sweep_cases import pairs, values

SHRUNK = {case.operation: replace(case, shape=tuple(min(size, 20) for size in case.shape)) for case in CASES}


@pytest.fixture(autouse=True)
def _references_stay_out_of_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "CACHE", tmp_path)


def test_every_workload_is_raced():
    bodies = {name for name, value in vars(workloads).items() if getattr(value, "__module__", "") == workloads.__name__}
    assert {case.operation for case in CASES if not case.is_builtin} == bodies


@pytest.mark.parametrize("case", SHRUNK.values(), ids=SHRUNK)
def test_rowwise_and_the_peers_formulas_compute_the_same(case, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")
    got = checking.sample(contenders.prepare(contenders.ROWWISE_OUT, case)())
    assert checking.error(got, checking.reference(case)) <= checking.ROWWISE_TOLERANCE[case.dtype]


@pytest.mark.parametrize(
    "spoil",
    [np.zeros_like, np.transpose, lambda y: y * 1.1, lambda y: np.where(y == y.max(), np.nan, y), lambda y: (y, y)],
)
def test_a_wrong_result_gets_no_time(spoil, monkeypatch):
    case = Case("softmax", (5, 300))
    right = contenders.prepare("numpy", case)()
    monkeypatch.setattr(contenders, "prepare", lambda library, case: lambda: spoil(right))
    assert race.enter("numpy", case, checking.reference(case), 0).keys() == {"fault"}


def test_the_best_peer_is_the_quickest_that_is_right():
    entries = {"rowwise": {"seconds": 1}, "numpy": {"seconds": 8}, "torch": {"seconds": 3}, "numba": {"fault": "wrong"}}
    results = {"times": {library: {CASES[0].name: entry} for library, entry in entries.items()}}
    (standing,) = report.standings(results, CASES[:1])
    assert standing.best() == "torch"
    assert next(report.verdicts([standing]))[1:] == ("3.00", "2 or more", True)


def test_the_limit_reads_and_writes_every_line():
    random = np.random.default_rng(0)
    inputs = [random.integers(2**62, size=size) for size in (50_021, 333)]
    outputs = [np.zeros(size, np.int64) for size in (50_021, 7001)]
    checksum = np.bitwise_xor.reduce(np.concatenate([limit.whole_lines(each).view(np.int64) for each in inputs]))
    for touch in limit.passes(inputs, outputs):
        for output in outputs:
            output.fill(-1)
        assert touch() == checksum
        assert all((limit.whole_lines(output).view(np.int64) >= 0).all() for output in outputs)


@pytest.mark.parametrize("case", SHRUNK.values(), ids=SHRUNK)
def test_the_arithmetic_bound_runs_every_body_to_finite_results(case, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")
    call = with_rowwise.bind(case)
    program = call.func._request(call.args, call.keywords).program
    (results,) = arithmetic.over_one_row(program, elements=1000, length=program.length or 100)()
    assert all(np.isfinite(each).all() and each.any() for each in results)


def test_time_is_held_against_the_higher_bound_of_each_case():
    names = [case.name for case in CASES[:2]]
    seconds = {"rowwise-out": (8, 2), "limit": (1, 1), "arithmetic": (4, 0.5)}
    times = {key: {name: {"seconds": s} for name, s in zip(names, each, strict=True)} for key, each in seconds.items()}
    verdicts = report.verdicts(report.standings({"times": times}, CASES[:2]))
    assert [each.measured[:4] for each in verdicts] == ["4.00", "2.00", "2.00"]


def test_the_race_reuses_peers_and_fails_if_rowwise_is_wrong(tmp_path):
    name, saved = "sum 4096x64 f32", tmp_path / "race.json"
    saved.write_text(json.dumps({"machine": {}, "times": {"torch": {name: {"seconds": 7.0}}}}))

    def run(*libraries):
        options = ["--cases", name, "--seconds", "0", "--reuse", saved, "--save", saved, "--libraries", *libraries]
        root = Path(__file__).parents[1]
        return subprocess.run([sys.executable, "-m", "bench.race", *options], cwd=root, capture_output=True, text=True)

    finished = run("rowwise")
    assert finished.returncode == 0, finished.stderr
    assert "torch        7 s" in finished.stdout
    results = json.loads(saved.read_text())
    assert results["times"]["rowwise"][name]["seconds"] > 0
    results["times"]["rowwise"][name] = {"fault": "wrong, by 1"}
    saved.write_text(json.dumps(results))
    assert run().returncode == 1


@pytest.mark.parametrize("operation", ["sum", "std", "median", "z_score"])
def test_the_race_on_groups_compares_the_same_results(operation):
    from bench.groups import forms
    from bench.groups.cases import GroupCase

    case = GroupCase(operation, (3000,), "float64", groups=40)
    for library in ("rowwise", "numpy", "polars"):
        if call := forms.prepare(library, case):
            assert checking.error(checking.sample(call()), forms.reference(case)) < 1e-9


def test_the_peers_of_the_sweeps_groups_compute_what_rowwise_does():
    grouped = [(pair, layout) for pair in pairs().values() for layout in pair.layouts if layout.groups]
    assert grouped
    for pair, layout in grouped:
        x, options = values(layout, "float64", 16)
        np.testing.assert_allclose(pair.ours(x, **options), pair.peers(x, **options), atol=1e-12, err_msg=pair.name)


def test_the_sweep_lists_slow_cases_by_call_and_layout_and_counts_each_peer_apart():
    found = [
        Timing("sum", "int32", "tiny", (8, 16), "NumPy", 2, 1),
        Timing("ffill", "int32", "tiny", (8, 16), "Bottleneck", 3, 1),
        Timing("sum", "bool", "tiny", (8, 16), "NumPy", 4, 1),
        Timing("sum", "uint8", "tiny", (8, 16), "NumPy", 1, 1),
    ]
    _, _, first, second = slow_table(found, 1.5).splitlines()
    assert (first.split()[0], second.split()[0]) == ("sum", "ffill")
    assert first.endswith("bool 4.0, int32 2.0")
    assert [line.split(" take")[0] for line in summary(found)] == ["Beside Bottleneck, 1 of 1", "Beside NumPy, 2 of 3"]
