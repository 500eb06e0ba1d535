"""Tables and charts for the manual."""

import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

Times = dict[str, dict[str, float]]
"""Microseconds, by workload and then by contestant."""


def speedups(times: Times, ours: str, peers: Iterable[str]) -> dict[str, float]:
    """Against the fastest peer on each workload."""
    return {name: min(row[peer] for peer in peers) / row[ours] for name, row in times.items()}


def summary(ratios: dict[str, float]) -> str:
    worst = min(ratios, key=lambda name: ratios[name])
    return f"geometric mean {statistics.geometric_mean(ratios.values()):.2f}x, worst {ratios[worst]:.2f}x ({worst})"


def table(times: Times, ratios: dict[str, dict[str, float]], noise: dict[str, float] | None = None) -> str:
    """A column for each contestant, then one for each of `ratios`, and then the noise."""
    contestants = list(next(iter(times.values())))
    columns = [*contestants, *ratios, *(["noise"] if noise else [])]
    rows: list[Sequence[str]] = [["workload", *columns], ["---"] + ["---:"] * len(columns)]
    for name, row in times.items():
        cells = [f"{row[who]:,.{0 if row[who] >= 1000 else 1}f}" for who in contestants]
        cells += [f"{column[name]:.2f}x" for column in ratios.values()]
        rows.append([name, *cells, *([f"{noise[name]:.0%}"] if noise else [])])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(path: Path, title: str, series: dict[str, dict[str, float]]) -> None:
    names = list(next(iter(series.values())))
    figure = Figure(figsize=(7.5, 1.2 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(series)
    for number, (label, ratios) in enumerate(series.items()):
        bars = axes.barh(np.arange(len(names)) + number * height, list(ratios.values()), height, label=label)
        axes.bar_label(bars, fmt="%.1f", fontsize=7, padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(np.arange(len(names)) + (0.8 - height) / 2, names)
    axes.invert_yaxis()
    axes.set(title=title, xlabel="speed-up over the fastest peer on each workload")
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "xjit"}):
        figure.savefig(path, metadata={"Date": None})
