"""Draws the README's chart from a race's results: `python -m bench.chart bench/race.json docs/race.svg`."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .cases import CASES
from .contenders import PEERS, ROWWISE
from .report import Standing, standings

INK, FAINT, WON, LOST = "#24292f", "#d0d7de", "#0969da", "#cf222e"
BEST = "best peer of each case"
NAMES = {
    "numpy": "NumPy, SciPy",
    "torch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "bottleneck": "Bottleneck",
    "numba": "numba loops",
}
STYLE = {"font.size": 9, "text.color": INK, "svg.hashsalt": "rowwise", "ytick.major.size": 0, "xtick.major.size": 0}


def speedups(everything: list[Standing]) -> dict[str, list[float]]:
    found = defaultdict(list)
    for each in everything:
        for label, peer in ((BEST, each.best()), *((NAMES.get(peer, peer), peer) for peer in PEERS)):
            if ratio := each.ratio(peer, ROWWISE):
                found[label].append(ratio)
    return dict(sorted(found.items(), key=lambda item: (item[0] != BEST, geometric_mean(item[1]))))


def draw(results: dict[str, Any]) -> Figure:
    rows = speedups(standings(results, CASES))
    figure = Figure((7.5, 1.1 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, (label, ratios) in enumerate(rows.items()):
        mean, weight = geometric_mean(ratios), "bold" if label == BEST else "normal"
        heights = [place + 0.4 * (number * 0.618 % 1 - 0.5) for number in range(len(ratios))]
        axes.scatter(ratios, heights, 14, [WON if each >= 1 else LOST for each in ratios], alpha=0.55, linewidths=0)
        axes.vlines(mean, place - 0.36, place + 0.36, INK, linewidth=2)
        beside = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center", "weight": weight}
        axes.text(-0.01, place, label, **beside)
        axes.text(1.09, place, f"{mean:.1f}\N{MULTIPLICATION SIGN}", **beside)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    low = min(low, 0.8)
    ticks = [tick for tick in (0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300) if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick}\N{MULTIPLICATION SIGN}" for tick in ticks])
    axes.set(xlim=(low, high), ylim=(len(rows) - 0.5, -0.5), yticks=[], frame_on=False, axisbelow=True)
    axes.minorticks_off()
    axes.grid(axis="x", color=FAINT, linewidth=0.5)
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.set_title("How many times as fast rowwise is", loc="left", weight="bold", size=11)
    axes.set_xlabel(f"A dot is a case; a bar is the geometric mean. {results['machine']['processor']}.", size=8)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path, help="an .svg or a .png")
    options = parser.parse_args()
    with matplotlib.rc_context(STYLE):
        draw(json.loads(options.results.read_text())).savefig(options.picture, dpi=150, metadata={"Date": None})


if __name__ == "__main__":
    main()
