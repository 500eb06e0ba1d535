"""Times xjit's pooled lookups and sparse gradient beside PyTorch's on the CPU, and writes docs/speed/lookup.md."""

import argparse
import ctypes
import math
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lookups import BUILT, FORMATS, MODES, ROOT, Lookup, TorchLookup, load_xjit, sparse_gradient
from pooled_workloads import DEFAULT_WORKLOADS, Workload, read_workloads
from torch import Tensor

Times = dict[str, float]
"""Microseconds, by contestant."""

ROUNDS = 7
TURN_SECONDS = 0.01
PAGE = """# Speed of lookups on a CPU

`./run bench-lookup` wrote this page. It times [these workloads](../../bench/lookup/workloads.tsv) on {threads} of an
{processor}, beside PyTorch {torch}, whose plain kernels are FBGEMM's. xjit is built at `-O2` with no `-march`.

Times are microseconds: the median of {rounds} alternating rounds, or of 3 for gathering and for gradients. Each
contestant is called from Python on the same table, checks its indices, and allocates its result from a heap that
keeps freed memory. The results are compared. Each library has the faster of int32 and int64 indices, and xjit plans
anew in every call. PyTorch's time is that of its bare operator, without `torch.nn.functional`; for many tables it has
the faster of one fused table and a call for each. "Gather, then sum" is PyTorch storing every row with `index_select`
first. A ratio above 1 means that xjit is faster, and one within about 10% of 1 is a tie on this machine.

## Pooling

{pooling}

{summary}

A plain sum from a table that outgrows the cache waits on memory in either library, so neither can be far ahead there.

## The sparse gradient

PyTorch's is its sparse backward pass and then `coalesce`. xjit's includes allocating its scratch. These are the large
workloads with a float table for which PyTorch has a sparse gradient.

{gradient}

{gradient_summary}
"""


def race(contestants: dict[str, Callable[[], object]], rounds: int = ROUNDS) -> Times:
    """A name that ends in a number is one spelling of a contestant, and the fastest counts."""

    def seconds_each(call: Callable[[], object], calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    calls = {name: math.ceil(TURN_SECONDS / seconds_each(call, 1)) for name, call in contestants.items()}
    turns = [{name: seconds_each(call, calls[name]) for name, call in contestants.items()} for _ in range(rounds)]
    times: Times = {}
    for name in contestants:
        who = name.rstrip("0123456789")
        times[who] = min(times.get(who, math.inf), 1e6 * statistics.median(turn[name] for turn in turns))
    return times


def xjit_call(xjit: Any, workload: Workload, parts: list[Lookup]) -> Callable[[], np.ndarray]:
    lookup = parts[0]
    shape = (lookup.bags, lookup.width * len(parts))
    dtype = "float16" if FORMATS[lookup.format] == "float16" and len(parts) == 1 else "float32"
    pool, argument = (xjit.pool, lookup) if len(parts) == 1 else (xjit.pool_all, parts)
    small, numpy_type, torch_type = workload.kind == "small", np.dtype(dtype), getattr(torch, dtype)

    def call() -> np.ndarray:
        # PyTorch aligns a large result to a cache line, and NumPy does not.
        out = np.empty(shape, numpy_type) if small else torch.empty(shape, dtype=torch_type).numpy()
        pool(argument, out)
        return out

    return call


def gather_then_sum(whole: TorchLookup) -> Callable[[], Tensor]:
    lookup, positions = whole.lookup, torch.arange(len(whole.indices))
    stored = whole._replace(lookup=lookup._replace(padding_row=None), indices=positions)
    if lookup.padding_row is not None:
        first = int((whole.indices == lookup.padding_row).int().argmax())
        stored = whole._replace(
            lookup=lookup._replace(padding_row=first),
            indices=positions.where(whole.indices != lookup.padding_row, first),
        )
    return lambda: stored._replace(table=whole.table.index_select(0, whole.indices)).operator()()


def check_close(result: Tensor, expected: Tensor) -> None:
    """The libraries add long bags in different orders."""
    share = 1e-4 if expected.dtype == torch.float32 else 1e-2
    limit = share * expected.float().abs().amax(1, keepdim=True).clamp(min=1)
    assert bool(((result.float().view(expected.shape) - expected.float()).abs() <= limit).all()), "the results differ"


def time_pooling(xjit: Any, workload: Workload, whole: Lookup, parts: list[Lookup]) -> Times:
    contestants: dict[str, Callable[[], Any]] = {}
    for bits in (32, 64):
        contestants[f"xjit{bits}"] = xjit_call(xjit, workload, [part.indexed_by(f"int{bits}") for part in parts])
        contestants[f"PyTorch{bits}"] = TorchLookup.of(whole.indexed_by(f"int{bits}")).operator()
    if len(parts) > 1:
        calls = [TorchLookup.of(part).operator() for part in parts]
        contestants["PyTorch0"] = lambda: torch.cat([call() for call in calls], 1)
    gathering = gather_then_sum(TorchLookup.of(whole))
    expected = gathering()
    for call in contestants.values():
        check_close(torch.as_tensor(call()), expected)
    return race(contestants) | race({"gather, then sum": gathering}, rounds=3)


def time_gradient(xjit: Any, lookup: Lookup) -> Times:
    arguments = TorchLookup.of(lookup)
    out = arguments._replace(table=arguments.table.requires_grad_()).operator(sparse=True)()
    upstream = torch.randn_like(out)

    def peer() -> Tensor:
        return torch.autograd.grad(out, arguments.table, upstream, retain_graph=True)[0].coalesce()

    (rows, sums), expected = sparse_gradient(xjit, lookup, upstream), peer()
    assert torch.equal(rows, expected.indices()[0])
    check_close(sums, expected.values())
    return race({"xjit": lambda: sparse_gradient(xjit, lookup, upstream), "PyTorch": peer}, rounds=3)


def ratio(times: Times) -> float:
    return times["PyTorch"] / times["xjit"]


def table(results: dict[Workload, Times]) -> str:
    names = list(next(iter(results.values()), {}))
    rows = [["workload", *names, "PyTorch / xjit"], ["---"] + ["---:"] * (len(names) + 1)]
    for workload, times in results.items():
        cells = [f"{times[name]:,.{0 if times[name] >= 100 else 1}f}" for name in names]
        rows.append([workload.name, *cells, f"{ratio(times):.2f}x"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def summary(results: dict[Workload, Times]) -> str:
    lines = []
    for kind in dict.fromkeys(workload.kind for workload in results):
        ratios = {workload.name: ratio(times) for workload, times in results.items() if workload.kind == kind}
        worst = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        if len(ratios) > 1:
            lines.append(
                f"- {kind.capitalize()}: geometric mean {mean:.2f}x, and at worst {ratios[worst]:.2f}x ({worst})."
            )
    return "\n".join(lines)


def keep_freed_memory() -> None:
    """Otherwise one contestant may reuse what another freed, while that one pays for fresh pages."""
    trim_threshold, mmap_max = -1, -4  # From malloc.h.
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, 2**31 - 1)
    mallopt(mmap_max, 0)


def processor() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else "unnamed processor"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="the workloads to time; the page is then printed, not written")
    parser.add_argument("--workloads", type=Path, default=DEFAULT_WORKLOADS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--built", type=Path, default=BUILT, help="the folder that holds lookup_cpu.so")
    parser.add_argument("--no-gradient", action="store_true")
    arguments = parser.parse_args()
    workloads = read_workloads(arguments.workloads, arguments.only)
    if unknown := set(arguments.only) - {workload.name for workload in workloads}:
        parser.error(f"there is no workload named {', '.join(sorted(unknown))}")
    keep_freed_memory()
    xjit = load_xjit(arguments.built)
    xjit.set_threads(arguments.threads)
    torch.set_num_threads(arguments.threads)

    pooling, gradient = {}, {}
    for workload in workloads:
        whole, parts = workload.inputs()
        pooling[workload] = time_pooling(xjit, workload, whole, parts)
        print(f"{workload.name}: {ratio(pooling[workload]):.2f}x", flush=True)
        differentiable = FORMATS[whole.format] == "float32" and MODES[whole.mode] != "max"
        if differentiable and workload.kind == "large and plain" and not arguments.no_gradient:
            gradient[workload] = time_gradient(xjit, whole)
    page = PAGE.format(
        threads="one thread" if arguments.threads == 1 else f"{arguments.threads} threads",
        processor=processor(),
        torch=torch.__version__,
        rounds=ROUNDS,
        pooling=table(pooling),
        summary=summary(pooling),
        gradient=table(gradient),
        gradient_summary=summary(gradient),
    )
    print(page)
    if (
        arguments.workloads == DEFAULT_WORKLOADS
        and arguments.threads == 1
        and not (arguments.only or arguments.no_gradient)
    ):
        (ROOT / "docs/speed/lookup.md").write_text(page)


if __name__ == "__main__":
    main()
