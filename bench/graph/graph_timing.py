"""What the benchmarks of the graph passes share: writing large graphs, timing the command, and writing the pages."""

import itertools
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow
from tensorflow.core.framework import graph_pb2, node_def_pb2, types_pb2

ROOT = Path(__file__).resolve().parents[2]


class Node(NamedTuple):
    name: str
    op: str
    inputs: list[str]
    cluster: str = ""
    device: str = ""
    colocated: str = ""
    shared_name: str = ""


Shape = Callable[[int], Iterator[Node]]  # About that many nodes, which may read the placeholder "x".


def write_graph(shape: Shape, size: int, folder: Path) -> Path:
    graph, attributes = graph_pb2.GraphDef(), {}
    nodes = itertools.chain([Node("x", "Placeholder", [])], shape(size))
    for name, op, inputs, cluster, device, colocated, shared_name in nodes:
        if op not in attributes:
            model = node_def_pb2.NodeDef(op=op)
            model.attr["dtype" if op == "Placeholder" or "Var" in op else "T"].type = types_pb2.DT_FLOAT
            if op in ("Placeholder", "VarHandleOp"):
                model.attr["shape"].shape.unknown_rank = True
            attributes[op] = model.SerializeToString()
        node = graph.node.add(name=name, input=inputs, device=device)
        node.MergeFromString(attributes[op])
        if op in ("AddN", "Pack"):
            node.attr["N"].i = len(inputs)
        if cluster:
            node.attr["_XlaCluster"].s = cluster.encode()
        if shared_name:
            node.attr["shared_name"].s = shared_name.encode()
        if colocated:
            node.attr["_class"].list.s.append(f"loc:@{colocated}".encode())
    path = folder / "graph.pb"
    path.write_bytes(graph.SerializeToString())
    return path


@dataclass
class Run:
    milliseconds: float
    report: dict[str, Any]
    peak_mib: float = 0


# A child's peak memory starts at its parent's, so a small Python in between does the measuring.
PEAK = "import os,sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)[2].ru_maxrss, file=sys.stderr)"


def run_xjit(subcommand: str, path: Path, keep: list[str], repeats: int, options: Sequence[str] = ()) -> Run:
    command = [str(ROOT / "build/tools/xjit"), subcommand, str(path), "--json", *options]
    command += [f"--keep={name}" for name in keep]
    runs = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-S", "-c", PEAK, *command], capture_output=True, check=True)
        report = json.loads(done.stdout)
        runs.append(Run(report["pass_ms"], report, int(done.stderr) / 1024))
    return min(runs, key=lambda run: run.milliseconds)


def row(*cells: object) -> str:
    """Also prints it, to show progress."""
    text = f"| {' | '.join(map(str, cells))} |"
    print(text, flush=True)
    return text


def header(*columns: str) -> list[str]:
    return [row(*columns), "|---" * len(columns) + "|"]


def publish(page: str, heading: str, table: list[str]) -> None:
    """Replaces the first table under `heading` on a speed page, and the line after it that names the machine."""
    path = ROOT / "docs/speed" / page
    processors = re.findall(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    compiler = json.loads((ROOT / "build/meson-info/intro-compilers.json").read_text())["host"]["cpp"]
    machine = f"{os.cpu_count()} cores of {processors[0] if processors else platform.machine()}"
    tools = f"{compiler['id']} {compiler['version']} and TensorFlow {tensorflow.__version__}"
    new = "\n".join([*table, "", f"Measured on {machine}, with {tools}.", ""])
    before, start, rest = path.read_text().partition(heading + "\n")
    rest, found = re.subn(r"^(\|.*\n)+\nMeasured on .*\n", lambda _: new, rest, count=1, flags=re.MULTILINE)
    if not found:
        raise RuntimeError(f"{path} has no measured table under '{heading}'")
    path.write_text(before + start + rest)


def measure_scaling(shapes: list[Shape], measure: Callable[[Shape, int], Run]) -> list[str]:
    sizes = (10_000, 100_000, 1_000_000)
    table = header("graph", *(f"ms at {size:,}" for size in sizes), "MiB at 1,000,000", "worst growth: time", "memory")
    for shape in shapes:
        runs = [measure(shape, size) for size in sizes]
        time = max(b.milliseconds / a.milliseconds for a, b in itertools.pairwise(runs))
        memory = max(b.peak_mib / a.peak_mib for a, b in itertools.pairwise(runs))
        times = [f"{run.milliseconds:.1f}" for run in runs]
        table.append(row(shape.__name__, *times, f"{runs[-1].peak_mib:.0f}", f"{time:.1f}x", f"{memory:.1f}x"))
    return table
