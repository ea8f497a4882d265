from pathlib import Path

import pytest

import rowwise as rw


@pytest.fixture
def rehearse(double, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    pytest.importorskip("torch")
    from support.gpu.rehearsal import rehearse

    return rehearse


def test_the_benchmark_checks_and_times_every_library(rehearse, capsys):
    assert rehearse(["--cases", " 1024,|2048, axis 0"]) == 0
    printed = capsys.readouterr()
    assert printed.err == ""
    assert printed.out.startswith("Test double")
    lines = printed.out.partition("misses\n")[2].splitlines()
    assert [line.split()[0] for line in lines] == ["softmax", "rms_norm", "cross_entropy", "var"]
    assert all(figure.isdigit() for line in lines for figure in line.split()[6:10])


def test_the_benchmark_fails_on_a_wrong_answer(rehearse, capsys, monkeypatch):
    from bench import gpu as bench

    monkeypatch.setattr(bench, "CASES", [bench.Case(bench.SUM._replace(rowwise=rw.mean), 64)])
    assert rehearse([]) == 1
    assert "rowwise: ArithmeticError: wrong" in capsys.readouterr().err
