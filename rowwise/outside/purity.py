"""A body is traced once, but stands for running on every row. So running it again must give the same program."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..errors import TraceError, bad_call
from ..ir.program import Program
from ..lang.trace import describe
from .impure import Cause, cause_of, generator_states, is_generator, names_a_draw
from .paths import Path
from .snapshot import Snapshot
from .type_tests import refusing_type_tests

# One more trace exposes a draw of floats. A coin or a counter may give the same several times.
MAX_RERUNS = 24
RERUN_SECONDS = 0.2
# On Windows it can be 16 ms, which is longer than a trace.
_CLOCK_TICK = max(time.get_clock_info(name).resolution for name in ("time", "monotonic"))

_ADVICE = {
    Cause.DRAW: (
        "draws random numbers, but it is traced once, so every row and call would get the same ones. Draw them outside "
        "and pass them in, as in kernel(x, rng.normal(size=x.shape)). For fixed ones, seed a generator inside the body"
    ),
    Cause.CLOCK: "reads a clock, but it is traced once, so its time would stand still: pass the time in as a float",
    Cause.CHANGE: (
        "changes something that it reads, so each row would get another value, but it is traced once. "
        "Change it outside the body, or pass the values in as an rw.PerRow argument"
    ),
}


class _Suspect(NamedTuple):
    cause: Cause
    path: Path | None


def trace_faithfully(trace: Callable[[], Program], body: Callable[..., Any], look: Callable[[], Snapshot]) -> Program:
    """`trace()`, unless the body is impure. `look` takes a snapshot of what it reads."""
    before = look()
    suspects = [_Suspect(cause, path) for path, value in before.uses if (cause := cause_of(value, path))]
    generators = [value for _, value in before.uses if is_generator(value)]
    states = generator_states(generators)
    with refusing_type_tests(before):
        program = trace()

    states, has_drawn = (now := generator_states(generators)), now != states
    may_count, after = (
        any(each.cause is Cause.CHANGE and not before.is_in_a_package(each.path) for each in suspects),
        None,
    )
    if not before.holds() and (changed := look()).key != before.key:
        suspects.append(_Suspect(Cause.CHANGE, before.first_difference(after := changed)))
    draws = [_Suspect(Cause.DRAW, path) for path, value in before.uses if is_generator(value) or names_a_draw(path)]
    may_be_unseeded = any(each.cause is Cause.DRAW for each in suspects)
    if has_drawn:
        suspects = [*sorted(draws, key=_vagueness), *suspects, _Suspect(Cause.DRAW, None)]
    if not suspects:
        return program

    if any(each.cause is Cause.CLOCK for each in suspects):
        time.sleep(2 * _CLOCK_TICK)
    for count in _reruns():
        try:
            is_same = _meaning(trace()) == _meaning(program)
        except Exception:  # Such as from an iterator that is used up.
            if count and may_count:
                break  # All that it held gave the same.
            is_same = False
        if not is_same:
            raise _refusal(body, suspects[0])
        # A generator that the body seeds ends up in the same state each time, and a memo changes only once.
        states, has_drawn = (now := generator_states(generators)), has_drawn and now != states
        # What a package counts, such as the lines that it has logged, is seldom computed with.
        if after and not count and not before.is_in_a_package(before.first_difference(after)):
            may_count |= not after.holds() and look().key != after.key
        if not (has_drawn or may_be_unseeded or may_count):
            break
    if has_drawn and draws:  # Otherwise it may be another thread that draws.
        raise _refusal(body, suspects[0])
    return program


def _reruns() -> Iterator[int]:
    """They are counted at the quickest one's time, so that a busy machine or the garbage collector cuts none off."""
    durations = []
    for count in range(MAX_RERUNS):
        start = time.perf_counter()
        yield count
        durations.append(time.perf_counter() - start)
        if count and min(durations) * len(durations) > RERUN_SECONDS:
            return


def _meaning(program: Program) -> tuple[Any, ...]:
    return program.roots, program.outputs, [(array.dtype, array.tobytes()) for array in program.captured]


def _vagueness(suspect: _Suspect) -> int:
    return 2 if suspect.path is None else int(str(suspect.path).endswith("seed"))


def _refusal(body: Callable[..., Any], suspect: _Suspect) -> TraceError:
    advice = _ADVICE[suspect.cause]
    if suspect.path is None:
        return bad_call(TraceError, f"{describe(body)} {advice}")
    return TraceError(f"{suspect.path.place}: through {suspect.path}, the body {advice}")
