"""Times `xjit dedup` against Grappler's common-subgraph elimination, and measures how xjit scales.

xjit's time is its `pass_ms`. Grappler's is what its log gives for that pass alone, summed over the graph and its
function bodies. Each figure is the best of several runs. It rewrites the tables of docs/speed/dedup.md.
"""

import argparse
import itertools
import json
import os
import re
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

os.environ |= {"TF_CPP_VMODULE": "meta_optimizer=1", "TF_CPP_MIN_LOG_LEVEL": "0"}  # Read when TensorFlow loads.

from graph_timing import (  # noqa: E402
    ROOT,
    Node,
    Run,
    Shape,
    header,
    measure_scaling,
    publish,
    row,
    run_xjit,
    write_graph,
)
from tensorflow.core.protobuf import config_pb2, meta_graph_pb2  # noqa: E402
from tensorflow.python.grappler import tf_optimizer  # noqa: E402


def chain(prefix: str, op: str, length: int) -> Iterator[Node]:
    """Its last node is named `prefix`."""
    names = ["x", *(f"{prefix}{i}" for i in range(length - 1)), prefix]
    return (Node(name, op, [before]) for before, name in itertools.pairwise(names))


def no_duplicates(size: int) -> Iterator[Node]:
    yield from chain("a", "Neg", size)
    yield Node("out", "Identity", ["a"])


def twin_chains(size: int) -> Iterator[Node]:
    yield from chain("a", "Neg", size // 2)
    yield from chain("b", "Neg", size // 2)
    yield Node("out", "AddV2", ["a", "b"])


def identity_inplace(size: int) -> Iterator[Node]:
    for side in "ab":
        yield from chain(side, "Identity", size // 2)
        yield Node(f"write_{side}", "InplaceAdd", [side, "x", "x"])
    yield Node("out", "AddV2", ["write_a", "write_b"])


def wide_fan_in(size: int) -> Iterator[Node]:
    yield from (Node(f"n{i}", "Neg", ["x"]) for i in range(size))
    yield Node("out", "AddN", [f"n{i}" for i in range(size)])


def permuted_inputs(size: int) -> Iterator[Node]:
    sources = [f"s{i}" for i in range(10)]
    yield from (Node(name, "Placeholder", []) for name in sources)
    yield from (
        Node(f"n{i}", "Pack", list(order))
        for i, order in zip(range(size), itertools.permutations(sources), strict=False)
    )
    yield Node("out", "Identity", ["n0"])


def identity_many_inplace(size: int) -> Iterator[Node]:
    yield from chain("a", "Identity", size // 2)
    yield from (Node(f"w{i}", "InplaceAdd", ["a", "x", "x"]) for i in range(size // 2))
    yield Node("out", "Identity", ["w0"])


PAGE = "dedup.md"
LINEAR: list[Shape] = [no_duplicates, twin_chains, identity_inplace]
QUADRATIC_IN_GRAPPLER: list[Shape] = [wide_fan_in, permuted_inputs, identity_many_inplace]


def run_grappler(path: Path, keep: list[str], repeats: int) -> Run:
    meta_graph = meta_graph_pb2.MetaGraphDef()
    meta_graph.graph_def.ParseFromString(path.read_bytes())
    meta_graph.collection_def["train_op"].node_list.value.extend(keep)
    config = config_pb2.ConfigProto()
    rewrites = config.graph_options.rewrite_options
    rewrites.optimizers.append("common_subgraph_elimination")
    rewrites.meta_optimizer_iterations = rewrites.ONE
    rewrites.min_graph_nodes = -1
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryFile() as log:
            standard_error = os.dup(2)
            os.dup2(log.fileno(), 2)
            try:
                result = tf_optimizer.OptimizeGraph(config, meta_graph, verbose=False)
            finally:
                os.dup2(standard_error, 2)
                os.close(standard_error)
            log.seek(0)
            # Each time is logged when the pass ends, and again, indented, in a summary.
            times = re.findall(rb"\] common_subgraph_elimination: .*time = ([0-9.e+]+)ms", log.read())
        if not times:
            raise RuntimeError("Grappler logged no time for common_subgraph_elimination")
        runs.append(Run(sum(map(float, times)), {"nodes_after": len(result.node)}))
    return min(runs, key=lambda run: run.milliseconds)


def compare(name: str, path: Path, keep: list[str], repeats: int) -> tuple[str, float]:
    """A row of the table, and the speedup."""
    ours, theirs = run_xjit("dedup", path, keep, max(repeats, 3)), run_grappler(path, keep, repeats)
    left, their_left = ours.report["nodes_after"], theirs.report["nodes_after"]
    if left > their_left:
        raise RuntimeError(f"{name}: xjit leaves {left} nodes, Grappler {their_left}")
    ratio = theirs.milliseconds / ours.milliseconds
    return row(name, left, f"{theirs.milliseconds:.1f}", f"{ours.milliseconds:.2f}", f"{ratio:.1f}x"), ratio


def compare_models(data: Path) -> None:
    paths = sorted((data / "graph/data/tf").glob("model_*.pb"))
    if not paths:
        print(f"No models under {data}; skipping them.")
        return
    table, ratios = header("model", "nodes left", "Grappler ms", "xjit ms", "speedup"), []
    for path in paths:
        sidecar = json.loads(path.with_suffix(".json").read_text())
        text, ratio = compare(path.stem, path, sidecar["fetch"] + sidecar["feed"], 5)
        table.append(text)
        ratios.append(ratio)
    table.append(row("geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.1f}x"))
    publish(PAGE, "## Models", table)


def compare_large(folder: Path) -> None:
    table = header("graph", "nodes left", "Grappler ms", "xjit ms", "speedup")
    for shape, size in itertools.product(LINEAR, (100_000, 1_000_000)):
        path, repeats = write_graph(shape, size, folder), 3 if size < 10**6 else 1
        table.append(compare(f"{shape.__name__}, {size:,}", path, ["x", "out"], repeats)[0])
    publish(PAGE, "## Large graphs", table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["models", "large", "scaling"])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "models"):
            compare_models(arguments.data)
        if arguments.only in (None, "large"):
            compare_large(Path(folder))
        if arguments.only in (None, "scaling"):
            table = measure_scaling(
                LINEAR + QUADRATIC_IN_GRAPPLER,
                lambda shape, size: run_xjit("dedup", write_graph(shape, size, Path(folder)), ["x", "out"], 3),
            )
            publish(PAGE, "## Growth", table)


if __name__ == "__main__":
    main()
