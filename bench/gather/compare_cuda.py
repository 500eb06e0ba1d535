"""Times xjit's CUDA gather and gradient beside PyTorch, JAX and a copy, and writes the manual's page.

Needs only a Python with PyTorch, JAX and matplotlib, and the module that Meson builds from cuda_module.cu.
"""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cuda_contestants
import jax
import numpy as np
import report
import torch
import torch_spellings
from cuda_contestants import Spellings, Xjit
from cuda_timing import kernel_microseconds, replay_microseconds, take_turns
from workloads import ROOT, WORKLOADS, Workload, read_workloads

PEERS = ("PyTorch", "torch.compile", "JAX")
NARROW = ("quantized_77", "mesh_xyz", "scalar_lookup", "row_permute", "point_groups", "channel_shuffle")
METHOD = """\
One process times all contestants in turn, on the same buffers and uniform random indices, and compares every result
first. A time is the median of three rounds of ten calls, in microseconds. The cache is not flushed between calls.

- Kernel time is how long the device is busy, from the profiler, so no contestant pays for launching. As a second view,
  all but JAX are also captured in a CUDA graph and replayed, which counts the gaps between kernels.
- xjit checks its indices, and reports to an error slot. Its indices are int32, and then int64.
- Each peer uses its fastest spelling and index type. `copy` is a device-to-device copy of the output.
- The gradient is timed on the floating-point workloads that pick along axis 0, zeroing included, against the fastest of
  PyTorch's deterministic spellings. Zipf indices have exponent 1.1. Terms are -1, 0 or 1, so the sums are exact.
"""


def fastest(spellings: Spellings, is_right: Callable[[torch.Tensor], bool], scribble: torch.Tensor) -> Callable:
    """`scribble` is the preallocated output, which is dirtied before each check."""
    timed = []
    for name, call in spellings:
        scribble.fill_(7)
        torch.cuda.synchronize()
        if not is_right(torch.from_dlpack(jax.block_until_ready(call()))):
            raise RuntimeError(f"wrong result from {name}")
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        call()
        end.record()
        end.synchronize()
        once = start.elapsed_time(end) * 1000  # Good enough for a spelling that takes tens of milliseconds.
        timed.append((once if once > 20_000 else kernel_microseconds(call), call))
    return min(timed, key=lambda one: one[0])[1]


def time_gather(xjit: Xjit, workload: Workload) -> tuple[dict[str, float], dict[str, float]]:
    params, indices = (
        torch.from_numpy(array).cuda() for array in (workload.random_params(), workload.random_indices())
    )
    expected = cuda_contestants.indexed(params, indices).contiguous()
    out = torch.empty_like(expected)
    spellings = {
        "xjit": iter([("xjit", xjit.gather(workload, params, indices.int(), out))]),
        "xjit, int64": iter([("xjit", xjit.gather(workload, params, indices, out))]),
        "PyTorch": torch_spellings.spellings(params, indices, out),
        "torch.compile": cuda_contestants.compiled_spellings(params, indices),
        "JAX": cuda_contestants.jax_spellings(params, indices),
        "copy": iter([("copy", partial(out.copy_, expected))]),
    }
    contestants = {
        name: fastest(ways, lambda result: torch.equal(result.flatten(), expected.flatten()), out)
        for name, ways in spellings.items()
    }
    replayable = {name: contestants[name] for name in ("xjit", "PyTorch", "torch.compile")}
    return take_turns(kernel_microseconds, contestants), take_turns(replay_microseconds, replayable)


def time_gradient(xjit: Xjit, workload: Workload, zipf: bool) -> dict[str, float]:
    _, _, rows, picks, width = workload.sizes
    torch.manual_seed(1)
    if zipf:
        weights = np.cumsum(np.arange(1, rows + 1) ** -1.1)
        ranks = torch.searchsorted(
            torch.from_numpy(weights / weights[-1]).cuda(), torch.rand(picks, device="cuda").double()
        )
        indices = torch.randperm(rows, device="cuda")[ranks]
    else:
        indices = torch.randint(rows, (picks,), device="cuda")
    dtype = getattr(torch, workload.dtype.name)
    upstream = torch.randint(-1, 2, (picks, width), device="cuda").to(dtype)
    expected = torch.zeros(rows, width, device="cuda").index_add_(0, indices, upstream.float()).to(dtype)
    result = torch.empty_like(expected)
    is_right = partial(torch.equal, expected)
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    contestants = {
        "xjit": fastest(iter([("xjit", xjit.gradient(workload, result, indices.int(), upstream))]), is_right, result),
        "PyTorch": fastest(cuda_contestants.gradient_spellings(result, indices, upstream), is_right, result),
    }
    times = take_turns(kernel_microseconds, contestants)
    torch.use_deterministic_algorithms(False)
    return times


def gather_sections(workloads: list[Workload], kernel: report.Times, replay: report.Times) -> list[str]:
    ratios = report.speedups(kernel, "xjit", PEERS)
    of_copy = report.speedups(kernel, "xjit", ["copy"])
    replay_ratios = report.speedups(replay, "xjit", PEERS[:2])
    groups = {
        "Against the fastest peer": ratios,
        "The same with int64 indices": report.speedups(kernel, "xjit, int64", PEERS),
        f"On narrow slices ({', '.join(NARROW)})": {name: ratios[name] for name in NARROW if name in ratios},
        "On slices of 256 bytes and more, against the copy": {
            workload.name: of_copy[workload.name]
            for workload in workloads
            if workload.sizes[4] * workload.dtype.itemsize >= 256
        },
    }
    return [
        "## Gather, kernel time",
        "\n".join(f"- {title}: {report.summary(group)}." for title, group in groups.items() if group),
        report.table(kernel, {"speed-up": ratios, "against copy": of_copy}),
        "## Gather, graph replay",
        f"Against the faster peer: {report.summary(replay_ratios)}.",
        report.table(replay, {"speed-up": replay_ratios}),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--module", type=Path, default=ROOT / "build/bench/gather/gather_cuda.so")
    parser.add_argument("--workloads", type=Path, default=WORKLOADS)
    parser.add_argument("--output", type=Path, default=ROOT / "docs/speed", help="the folder for the page and chart")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="time only these, and write no page")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("there is no CUDA device")
    for path in (arguments.module, arguments.workloads):
        if not path.is_file():
            parser.error(f"there is no {path}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    xjit = Xjit(arguments.module.resolve())
    workloads = read_workloads(arguments.workloads, arguments.only)

    kernel: report.Times = {}
    replay: report.Times = {}
    gradient: report.Times = {}
    for workload in workloads:
        kernel[workload.name], replay[workload.name] = time_gather(xjit, workload)
        print(workload.name, {name: round(time, 1) for name, time in kernel[workload.name].items()}, file=sys.stderr)
        if workload.axis == 0 and workload.dtype.kind == "f":
            for name, zipf in ((f"{workload.name}, uniform", False), (f"{workload.name}, Zipf", True)):
                gradient[name] = time_gradient(xjit, workload, zipf)
                print(name, {who: round(time, 1) for who, time in gradient[name].items()}, file=sys.stderr)

    sections = gather_sections(workloads, kernel, replay)
    if gradient:
        ratios = report.speedups(gradient, "xjit", ["PyTorch"])
        kinds = {kind: {name: ratios[name] for name in ratios if name.endswith(kind)} for kind in ("uniform", "Zipf")}
        sections += [
            "## Gradient, kernel time",
            "\n".join(f"- With {kind} indices: {report.summary(group)}." for kind, group in kinds.items()),
            report.table(gradient, {"speed-up": ratios}),
        ]
    print(*sections, sep="\n\n")
    if arguments.only:
        return
    device = torch.cuda.get_device_name()
    head = [
        "# Gather on CUDA: speed",
        f"Written by `bench/gather/compare_cuda.py`, on one {device}.\n"
        f"Peers: PyTorch {torch.__version__}, JAX {jax.__version__}.",
        "![Speed-up over the fastest peer](gather-cuda.svg)",
        METHOD.strip(),
    ]
    arguments.output.mkdir(exist_ok=True)
    (arguments.output / "gather-cuda.md").write_text("\n\n".join(head + sections) + "\n")
    series = {"kernel time": report.speedups(kernel, "xjit", PEERS)}
    report.chart(arguments.output / "gather-cuda.svg", f"xjit gather on an {device}", series)


if __name__ == "__main__":
    main()
