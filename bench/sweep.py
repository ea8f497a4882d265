"""Looks for cliffs: times every built-in and every op on one thread beside NumPy, and prints the worst first.

python -m bench.sweep --save sweep.json                       everything: about five minutes of processor time
python -m bench.sweep --calls 'max|floor_div' --dtypes int    the calls and dtypes whose names match
python -m bench.sweep --calls '^sum$' --over 0                every timing of one call
"""

import argparse
import itertools
import json
import math
import re
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import rowwise as rw

from .machine import describe_machine
from .sweep_cases import Layout, Pair, pairs, values
from .tables import machine_list, table
from .timing import format_seconds

MOST_OVER_PEER = 1.5
# Some peers loop in Python, and would take half a minute. So each is tried on these parts of the array in turn, and
# both are timed on the first part that takes it so long.
PARTS, SLOW_PEER_SECONDS = (256, 16, 1), 0.003


class Timing(NamedTuple):
    call: str
    dtype: str
    layout: str
    shape: tuple[int, ...]
    peer: str
    seconds: float
    peer_seconds: float

    @property
    def ratio(self) -> float:
        return self.seconds / self.peer_seconds


def least_seconds(call: Callable[[], Any], budget: float) -> float:
    """By the thread's own clock, which other processes disturb the least."""
    least, repeats, deadline = math.inf, 1, time.thread_time() + budget
    while math.isinf(least) or time.thread_time() < deadline:
        start = time.thread_time()
        for _ in range(repeats):
            call()
        if (seconds := time.thread_time() - start) < 1e-4:
            repeats *= 4
        else:
            least = min(least, seconds / repeats)
    return least


def timing(pair: Pair, dtype: str, layout: Layout, budget: float, compiles: bool) -> Timing | None:
    """None if either takes no such dtype or axis."""
    try:
        for part in PARTS:
            x, options = values(layout, dtype, part)
            args = (x, *pair.more(x, layout.axis))
            ours, peers = partial(pair.ours, *args, **options), partial(pair.peers, *args, **options)
            if least_seconds(peers, 0) > SLOW_PEER_SECONDS:
                break
        ours()
    except (TypeError, ValueError, rw.TraceError):
        return None
    mine, theirs = least_seconds(ours, budget), least_seconds(peers, budget)
    if mine > MOST_OVER_PEER * theirs:
        if compiles and hasattr(pair.ours, "compile"):
            pair.ours.compile(*args, **options)
            ours()  # It is planned again.
        mine, theirs = least_seconds(ours, 3 * budget), min(theirs, least_seconds(peers, budget))
    return Timing(pair.name, dtype, layout.name, x.shape, pair.peer, mine, theirs)


def timings(name: str, options: argparse.Namespace) -> list[Timing]:
    rw.set_num_threads(1)
    warnings.simplefilter("ignore")
    pair = pairs()[name]
    dtypes = filter(options.dtypes.search, pair.dtypes)
    layouts = (each for each in pair.layouts if options.layouts.search(each.name))
    found = (timing(pair, *case, options.seconds, not options.cold) for case in itertools.product(dtypes, layouts))
    return list(filter(None, found))


def sweep(options: argparse.Namespace) -> Iterator[Timing]:
    names, start = list(filter(options.calls.search, pairs())), time.monotonic()
    with ProcessPoolExecutor(options.jobs) as workers:
        tasks = {workers.submit(timings, name, options): name for name in names}
        for done, task in enumerate(as_completed(tasks), 1):
            found, seconds = task.result(), time.monotonic() - start
            worst = max((each.ratio for each in found), default=0)
            print(f"{done}/{len(names)} after {seconds:.0f} s: {tasks[task]}, {worst:.1f} at worst", file=sys.stderr)
            yield from found


def slow_table(found: list[Timing], over: float) -> str:
    """A line for each call and layout, with the times of its worst dtype."""
    slow: dict[str, dict[str, list[Timing]]] = defaultdict(lambda: defaultdict(list))
    for each in sorted(found, key=lambda each: -each.ratio):
        if each.ratio > over:
            slow[f"{each.call} ({each.peer})"][each.layout].append(each)
    rows = []
    for call, layouts in slow.items():
        for number, (layout, cases) in enumerate(layouts.items()):
            times = map(format_seconds, (cases[0].seconds, cases[0].peer_seconds))
            ratios = ", ".join(f"{each.dtype} {each.ratio:.1f}" for each in cases)
            rows.append(["" if number else call, layout, *times, ratios])
    return table(("Call", "Layout", "rowwise", "Peer", "Time over the peer's"), rows, False)


def summary(found: list[Timing]) -> Iterator[str]:
    for peer in sorted({each.peer for each in found}):
        ratios = [each.ratio for each in found if each.peer == peer]
        slow = sum(ratio > MOST_OVER_PEER for ratio in ratios)
        yield f"Beside {peer}, {slow} of {len(ratios)} take over {MOST_OVER_PEER} times as long."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for subject in ("--calls", "--dtypes", "--layouts"):
        parser.add_argument(subject, default="", type=re.compile, metavar="REGEX")
    parser.add_argument("--seconds", type=float, default=0.002, help="spent on each timing")
    parser.add_argument("--cold", action="store_true", help="do not compile a call that is slow, as warming would")
    parser.add_argument("--over", type=float, default=MOST_OVER_PEER, help="the ratio above which a case is printed")
    parser.add_argument("--jobs", type=int, default=2, help="how many processes time different calls at once")
    parser.add_argument("--save", type=Path, metavar="JSON", help="where to write every timing")
    options = parser.parse_args()
    rw.set_num_threads(1)
    found, machine = list(sweep(options)), describe_machine()
    if options.save:
        options.save.write_text(
            json.dumps({"machine": machine, "timings": [each._asdict() for each in found]}), "utf-8"
        )
    print(slow_table(found, options.over), "\n".join(summary(found)), machine_list(machine), sep="\n\n")


if __name__ == "__main__":
    main()
