"""Functions of one row in ordinary Python. Between them they use all that the interpreter knows."""

# ruff: noqa: E722, RET505

import bisect
import colorsys
import contextlib
import functools
import itertools
import math
import statistics
import warnings
from dataclasses import dataclass

import numpy as np

BODIES = {}
WEIGHTS, LABELS, TABLE = [0.5, 2.0, -1.0], {0: 1.5, 1: 2.5, 3: -1.0}, np.arange(20.0) ** 2


def body(function):
    BODIES[function.__name__] = function
    return function


@body
def guard(x):
    if np.isnan(x).any():
        return np.nan
    elif x.max() <= 0:
        return -1
    return x[x > 0].mean()


@body
def short_circuits(x):
    found = np.flatnonzero(x > 3)
    return (len(found) > 1 and x[found[1]] > 3.5) or not -1 < x[0] <= 2, x[0] or x[-1], 1 if found.size else 0


@body
def written_in_one_arm(x):
    y, z = x.copy(), x[::2]
    if x[0] > 0:
        y[-1] = 7
        z += 1
    else:
        y = y * 2
    return y, x


@body
def raises(x):
    assert len(x) > 0
    if x.min() > 0:
        message = f"all are positive, from {x.min():.2f}"
        raise ValueError(message)
    return x[0]


@body
def untaken_arm_is_out_of_bounds(x):
    return x[len(x) + 3] if x[0] > 100 else x[0]


@body
def none_or_a_number(x):
    best = None
    for value in x:
        if value == value and (best is None or value > best):
            best = value
    return -9.0 if best is None else best


@body
def longest_run(x):
    best = run = 0
    for value in x:
        run = run + 1 if value > 0 else 0
        best = max(best, run)
    return best


@body
def smoothed(x):
    out = np.empty(len(x))
    out[0] = x[0]
    for i in range(1, len(x)):
        out[i] = 0.25 * x[i] + 0.75 * out[i - 1]
    return out


@body
def independent_rounds(x):
    out, other = np.zeros(len(x)), np.ones_like(x)
    for i in range(1, len(x) - 1):
        other[i] = x[i + 1] * i
        if x[i] > x[i - 1]:
            out[i] = math.sqrt(abs(x[i])) + x[0]
    return out, other


@body
def first_above(x):
    for i, value in enumerate(x):
        if value > 3:
            return i
    return -1


@body
def break_continue_else(x):
    total = 0.0
    for value in reversed(x):
        if not value > -3:
            continue
        if value == 4:
            break
        total += value
    else:
        total = -total
    return total + x[0] * 0


@body
def inversions(x):
    count = 0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            count += x[i] > x[j]
    return count + np.int64(0)


@body
def leaves_two_loops(x):
    for i in range(len(x)):
        for j in range(i):
            if x[i] + x[j] == 7.5:
                return i, j
    return -1, -1


@body
def collatz(x):
    n, steps = int(np.count_nonzero(x > 0)), 0
    if n <= 0:
        raise ValueError("it must be positive")
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@body
def newton(x):
    target = np.count_nonzero(x > 0) + 1.0
    root = target
    while True:
        step = (root * root - target) / (2 * root)
        root -= step
        if abs(step) < 1e-12:
            return root


@body
def two_pointers(x):
    ordered, i, j, pairs = np.sort(x), 0, len(x) - 1, 0
    while i < j:
        if ordered[i] + ordered[j] < 0:
            pairs += j - i
            i += 1
        else:
            j -= 1
    return pairs


@body
def counted_while(x):
    i, total = 0, x[0] * 0
    while i < len(x):
        total += x[i] * i
        i += 2
    return total, i


@body
def insertion_sort(x):
    x = np.nan_to_num(x)
    for i in range(1, len(x)):
        key, j = x[i], i - 1
        while j >= 0 and x[j] > key:
            x[j + 1] = x[j]
            j -= 1
        x[j + 1] = key
    return x


@body
def sigma_clip(x):
    kept = x[np.isfinite(x)]
    while len(kept) > 2:
        inside = np.abs(kept - np.median(kept)) <= 1.3 * kept.std()
        if inside.all():
            break
        kept = kept[inside]
    return kept.sum(), len(kept)


@body
def many_whole_row_rounds(x):
    y = np.nan_to_num(x, neginf=0)
    for _ in range(300):
        y = 0.5 * (y + np.roll(y, 1))
    return y


@body
def windows_in_a_loop(x):
    out = np.full(len(x), np.nan)
    for i in range(2, len(x)):
        out[i] = x[i - 2 : i + 1].max() - np.sum(x[:i] > 0)
    return out


@body
def two_buffers(x):
    now, then = np.nan_to_num(x, neginf=0), np.zeros(len(x))
    for _ in range(np.count_nonzero(x > 2)):
        then[:] = now[::-1] * 0.5 + 1
        now, then = then, now
    return now


@body
def edit_distance(x):
    before = np.arange(len(x) + 1.0)
    for i, a in enumerate(x, 1):
        now = np.zeros(len(x) + 1)
        now[0] = i
        for j, b in enumerate(x[::-1], 1):
            now[j] = min(before[j] + 1, now[j - 1] + 1, before[j - 1] + (a != b))
        before = now
    return before[-1]


@body
def run_lengths(x):
    runs, length = [], 0
    for value in x:
        if value > 0:
            length += 1
        elif length:
            runs.append(length)
            length = 0
    if length:
        runs.append(length)
    return (max(runs), len(runs), np.mean(runs), runs[-1]) if runs else (0, 0, 0.0, 0)


@body
def list_as_long_as_the_row(x):
    totals = [x[0]]
    for value in x[1:]:
        totals.append(totals[-1] * 0.5 + value)
    return np.array(totals)


@body
def stack(x):
    peaks = []
    for value in x:
        while peaks and peaks[-1] <= value:
            peaks.pop()
        peaks.append(value)
    return len(peaks), sum(peaks)


@body
def comprehensions(x):
    positive = [2 * v for v in x if v > 0]
    steps = np.array([b - a for a, b in zip(x, x[1:], strict=False)])  # noqa: RUF007
    return (
        len(positive),
        np.sum(steps > 0),
        sum(1 for v in x if v < 0),
        any(v > 3.5 for v in x),
        next((i for i, v in enumerate(x) if v < 0), -1),
    )


@body
def built_ins(x):
    return (
        max(x),
        min(x),
        sum(x),
        all(x),
        max(x[0], 1.0) + x[0] * 0,
        max(range(len(x)), key=lambda i: x[i]),
        len(set(x[x > 0])),
    )


@body
def sorted_by_python(x):
    known = [v for v in x if v == v] or [x[0] * 0]
    return sorted(known)[len(known) // 2], sorted(known, key=abs, reverse=True)[0], known.count(2), 2 in known


@body
def python_numbers(x):
    value = float(x[-1])
    return int(value), round(value), round(value / 8 + 0.005, 2), value // 0.75, bool(value), math.floor(value) ** 2


@body
def math_module(x):
    return math.sqrt(x[0] + 3), math.log(abs(x[-1])), math.hypot(x[0], 2), math.isnan(x[0]), math.atan2(x[0], 1)


@body
def handlers(x):
    try:
        first = math.log(x[0]) + x[x > 3][0]
    except ValueError:
        first = -1.0
    except IndexError:
        first = -2.0
    finally:
        last = 5
    try:
        share = 1 / int(np.sum(x > 3))
    except ZeroDivisionError:
        share = 0.0
    with contextlib.suppress(ValueError), np.errstate(all="ignore"):
        last = x[x > 2].max()
    return float(first), float(last), share


@body
def handler_in_a_loop(x):
    total = 0.0
    for value in x:
        try:
            total += math.sqrt(value)
        except:
            total -= 1
    return total


@body
def handler_round_a_loop(x):
    count = 0
    try:
        for value in x:
            if value < -3:
                raise StopIteration
            count += 1
    except StopIteration:
        return -count
    return count


@body
def states_by_name(x):
    state, switches = "dry", 0
    for value in x:
        if state == "dry" and value > 1:
            state, switches = "wet", switches + 1
        elif state == "wet" and value < -1:
            state = "dry"
    return switches, state == "wet"


@body
def looked_up(x):
    k = int(np.sum(x > 2)) % 3
    return (
        WEIGHTS[k],
        LABELS.get(1) if k not in LABELS else LABELS[k],
        TABLE[k + 2],
        (x, -x, x * 0)[k][0],
        bisect.bisect(WEIGHTS[:2], x[0]),
    )


@body
def counts_in_containers(x):
    by_sign, bins, table = {"up": 0, "down": 0}, [0] * 4, np.zeros(3)
    for value in x:
        by_sign["up" if value > 0 else "down"] += 1
        if np.isfinite(value):
            bins[int(abs(value)) % 4] += 1
            table[1] += value
    return by_sign["up"], by_sign["down"], np.array(bins), table


@dataclass
class Tracker:
    low: float = 0.0
    drops: int = 0

    def see(self, value):
        if value < self.low:
            self.low, self.drops = float(value), self.drops + 1

    @property
    def score(self):
        return self.low if self.drops > 1 else 0.0


@body
def object_with_state(x):
    tracker = Tracker()
    for value in x:
        tracker.see(value)
    return tracker.score


@body
def nested_functions(x):
    calls = 0

    def clipped(value, limit=2.0):
        nonlocal calls
        if abs(value) < limit:
            return float(value)
        calls += 1
        return limit

    def rises():
        for a, b in itertools.pairwise(x):
            if b > a:
                yield b - a

    return sum(map(clipped, x)), calls, float(sum(rises())), functools.reduce(lambda a, b: a if a > b else b, x)


@body
def small_state(x):
    state, moves = np.zeros(2), np.array([[0.9, 0.1], [0.0, 0.8]])
    spread = np.eye(2)
    for value in x:
        if np.isfinite(value):
            state = moves @ state + value
            spread = moves @ spread @ moves.T + 0.1
    return state, spread


@body
def static_series(x):
    total, factorial = 0.0, 1
    for k in range(1, 120):
        factorial *= k
        total = total + x[0] ** k / float(factorial)
    return total


@body
def library_code(x):
    red, green, blue = (abs(float(np.nan_to_num(x[i % len(x)], neginf=0))) / 5 for i in range(3))
    return *colorsys.rgb_to_hls(red, green, blue), statistics.fmean(v for v in x if v > -3)


@body
def matched(x):
    match int(np.sum(x > 2)) % 4, x[0] > 0:
        case 0, _:
            return 1.0
        case (1 | 2) as few, _ if x[-1] > 0:
            return float(few)
        case _:
            return -1.0


@body
def reports(x):
    if x[0] > 0:
        print("the first is %.1f" % x[0], file=None)  # noqa: UP031
        warnings.warn(f"so is {x[0]}", stacklevel=1)
    return x[0]
