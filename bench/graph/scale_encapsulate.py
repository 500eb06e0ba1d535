"""Measures how the time and memory of `xjit encapsulate` grow with the graph. A time is the best of two runs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from graph_timing import Node, Run, Shape, measure_scaling, publish, run_xjit, write_graph

SMALL = 10  # Members of a small cluster.


def before(i: int) -> str:
    return f"n{i - 1}" if i else "x"


def one_cluster(size: int) -> Iterator[Node]:
    return (Node(f"n{i}", "Neg", [before(i)], "c", "/gpu:0") for i in range(size))


def wide_boundary(size: int) -> Iterator[Node]:
    for i in range(size // 3):
        yield Node(f"in{i}", "Placeholder", [])
        yield Node(f"n{i}", "Neg", [f"in{i}"], "c", "/gpu:0")
        yield Node(f"out{i}", "Neg", [f"n{i}"])


def small_clusters(size: int) -> Iterator[Node]:
    return (Node(f"n{i}", "Neg", [before(i)], f"c{i // SMALL}", "/gpu:0") for i in range(size))


def tied_clusters(size: int) -> Iterator[Node]:
    """Each reads the one variable and is colocated with the cluster before it."""
    yield Node("v", "VarHandleOp", [], device="/gpu:0")
    for i in range(size):
        if i % SMALL == 0:
            yield Node(f"n{i}", "ReadVariableOp", ["v", f"^{before(i)}"], f"c{i // SMALL}", colocated=before(i))
        else:
            yield Node(f"n{i}", "Neg", [before(i)], f"c{i // SMALL}")


def measure(shape: Shape, size: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        run = run_xjit("encapsulate", write_graph(shape, size, Path(folder)), [], 2)
    devices = [launch["device"] for launch in run.report["launches"]]
    wanted = 1 if shape in (one_cluster, wide_boundary) else size // SMALL
    if len(devices) != wanted or not set(devices) <= {"/gpu:0", "/device:GPU:0"}:
        raise RuntimeError(f"{shape.__name__}: {len(devices)} launches on {set(devices)}; want {wanted} on GPU 0")
    return run


if __name__ == "__main__":
    table = measure_scaling([one_cluster, wide_boundary, small_clusters, tied_clusters], measure)
    publish("encapsulate.md", "# Speed of encapsulation", table)
