from functools import partial
from pathlib import Path

import pytest

import rowwise as rw


@pytest.fixture
def bench(double, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    pytest.importorskip("torch")
    from bench import gpu

    return gpu


def rehearse(*arguments):
    from support.gpu import rehearsal

    return rehearsal.rehearse(list(map(str, arguments)))


def lines_of(table):
    return [line.split() for line in table.partition("misses\n")[2].splitlines()]


def test_the_benchmark_checks_and_times_every_job_in_every_library(bench, capsys, monkeypatch):
    shortest = {case.job: case._replace(length=64) for case in bench.CASES}
    monkeypatch.setattr(bench, "CASES", list(shortest.values()))
    assert rehearse() == 0
    printed = capsys.readouterr()
    assert printed.err == ""
    assert printed.out.startswith("Test double")
    assert [line[0] for line in lines_of(printed.out)] == [job.name for job in shortest]
    assert all(figure.isdigit() for line in lines_of(printed.out) for figure in line[6:10])


def test_the_benchmark_fails_on_a_wrong_answer_and_does_not_time_it(bench, capsys, monkeypatch):
    wrong = bench.SOFTMAX._replace(rowwise=lambda x, axis: partial(rw.log_softmax, x))
    monkeypatch.setattr(bench, "CASES", [bench.Case(wrong, 64)])
    assert rehearse() == 1
    printed = capsys.readouterr()
    assert "rowwise: ArithmeticError: wrong" in printed.err
    assert lines_of(printed.out)[0][5:] == ["-"] * 6 + ["FAILED"]


def test_all_of_rowwises_figures_are_saved_before_a_peer_can_stop_the_run(bench, monkeypatch, tmp_path):
    def interrupt(case, arrays):
        raise KeyboardInterrupt

    monkeypatch.setitem(bench.CONTENDERS, "CuPy", interrupt)
    with pytest.raises(KeyboardInterrupt):
        rehearse("--cases", "(softmax|rms_norm).* 256,", "--save", tmp_path / "table")
    lines = lines_of((tmp_path / "table").read_text())
    assert [[figure.isdigit() for figure in line[6:10]] for line in lines] == [[True, True, False, False]] * 2


def test_a_run_that_is_out_of_time_says_so(bench, capsys):
    assert rehearse("--cases", "softmax.* 256,", "--seconds", 0) == 1
    assert lines_of(capsys.readouterr().out)[0][-2:] == ["not", "timed"]


def test_no_case_gives_a_long_row_to_one_thread_but_the_serial_loop(bench):
    from bench.gpu_cases import DENSE
    from bench.gpu_static.plans import plan_of

    alone = {case.job.name for case in DENSE if plan_of(case).context().accumulator_width == 1}
    assert alone == {"final_level"}
