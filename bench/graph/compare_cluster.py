"""Times `xjit encapsulate --auto` beside TensorFlow's marking pass, as graphs grow, and by what it does to latency.

With arguments, only the parts that they name run: marking, scaling, latency.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import served_models
import tensorflow as tf
from graph_timing import ROOT, Node, Run, Shape, header, measure_scaling, publish, row, run_xjit, write_graph

PAGE = "cluster.md"


def compare_marking() -> None:
    table = header("graph", "nodes", "TensorFlow: clusters, members", "xjit", "TensorFlow ms", "xjit ms", "ratio")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        timer = Path(__file__).with_name("tensorflow_marking.py")
        for case in map(json.loads, subprocess.check_output([sys.executable, timer, folder]).splitlines()):
            ours = run_xjit("encapsulate", Path(case["path"]), [], 5, ["--auto"])
            sizes = [launch["members"] for launch in ours.report["launches"]]
            ratios.append(case["ms"] / ours.milliseconds)
            counts = f"{case['clusters']:,}, {case['members']:,}", f"{len(sizes):,}, {sum(sizes):,}"
            times = f"{case['ms']:.1f}", f"{ours.milliseconds:.2f}", f"{ratios[-1]:.1f}x"
            table.append(row(case["name"], f"{ours.report['nodes_before']:,}", *counts, *times))
    table.append(row("geometric mean", *[""] * 5, f"{statistics.geometric_mean(ratios):.1f}x"))
    publish(PAGE, "## Against TensorFlow's marking pass", table)


def ladder(size: int) -> Iterator[Node]:
    for i in range(size // 5):
        before = f"sum{i - 1}" if i else "x"
        yield Node(f"a{i}", "Sin", [before])
        yield Node(f"b{i}", "Cos", [f"a{i}"])
        yield Node(f"c{i}", "CheckNumerics" if i % 10 == 5 else "Tanh", [f"b{i}"])
        yield Node(f"d{i}", "Sin", [f"c{i}"])
        yield Node(f"sum{i}", "AddV2", [before, f"d{i}"])


def updates(size: int) -> Iterator[Node]:
    for i in range(size // 4):
        yield Node(f"v{i}", "VarHandleOp", [], shared_name=f"v{i}")
        yield Node(f"add{i}", "AssignAddVariableOp", [f"v{i}", f"sin{i - 1}" if i else "x"])
        yield Node(f"read{i}", "ReadVariableOp", [f"v{i}", f"^add{i}"])
        yield Node(f"sin{i}", "Sin", [f"read{i}"])


def measure(shape: Shape, size: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        run = run_xjit("encapsulate", write_graph(shape, size, Path(folder)), [], 2, ["--auto"])
    wanted = size // 50 + 1 if shape is ladder else 0
    if len(run.report["launches"]) != wanted:
        raise RuntimeError(f"{shape.__name__}: {len(run.report['launches'])} launches; want {wanted}")
    return run


def compare_scaling() -> None:
    publish(PAGE, "## As graphs grow", measure_scaling([ladder, updates], measure))


def compare_latency() -> None:
    table = header("model", "launches", "members", "first call ms: before, after", "then ms: before, after", "speed-up")
    for build in served_models.MODELS:
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/in", f"{folder}/out"]
            feeds = served_models.save(build, Path(paths[0]))
            line = [str(ROOT / "build/tools/xjit"), "encapsulate", paths[0], "-o", paths[1], "--auto", "--json"]
            launches = json.loads(subprocess.check_output(line))["launches"]
            models = [tf.saved_model.load(path) for path in paths]
        times: list[list[float]] = [[], []]
        for call in range(50):
            results = []
            for model, spent in zip(models, times, strict=True):
                start = time.perf_counter()
                results.append(model.signatures["serving_default"](**feeds))
                spent.append(1e3 * (time.perf_counter() - start))
            for name, expected in results[0].items():
                if call < 3 and expected.dtype.is_floating:
                    np.testing.assert_allclose(results[1][name], expected, rtol=0, atol=1e-4)
        before, after = (statistics.median(spent[1:]) for spent in times)
        sizes = len(launches), sum(launch["members"] for launch in launches)
        first, later = f"{times[0][0]:.0f}, {times[1][0]:.0f}", f"{before:.2f}, {after:.2f}"
        table.append(row(build.__name__, *sizes, first, later, f"{before / after:.2f}x"))
    publish(PAGE, "## What the launches do to latency", table)


if __name__ == "__main__":
    parts = {"marking": compare_marking, "scaling": compare_scaling, "latency": compare_latency}
    for part in sys.argv[1:] or parts:
        parts[part]()
