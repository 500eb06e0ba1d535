"""Times xjit's CPU gather beside NumPy, PyTorch, JAX, ONNX Runtime and TensorFlow, and writes the manual's page."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import report
from workloads import ROOT, WORKLOADS, read_workloads

METHOD = """\
Each thread count has one process, pinned to that many cores, in which the contestants take turns on uniform random
indices. A time is a median over rounds, in microseconds, and every result is compared with NumPy's first. The workloads
are in [workloads.tsv](../../bench/gather/workloads.tsv).

- xjit plans and checks its indices on every call, is called from Python like the others, and is built with `-O2` and no
  `-march`. It gets int32 indices; the second column shows int64.
- Each peer uses the fastest of its spellings in `bench/gather/cpu_peers.py`, with indices converted beforehand. NumPy
  and JAX clamp indices instead of checking them.
- Outputs are preallocated where a peer allows it. For the rest, malloc reuses freed memory. All get huge pages.
- `copy` is NumPy's copy of the output, on one thread.
- `noise` is half the width of the 95% confidence interval of the speed-up. Rounds are repeated until it is under 10%,
  up to 25 of them. A peer that is more than twice as slow as the fastest is timed only in the first two.

`--only NAME --threads 1` times one workload in seconds, and `--isa avx2` or `--isa portable` holds xjit to a lower
instruction set. With any of these, no page is written.
"""


def measure(threads: int, arguments: argparse.Namespace) -> dict:
    malloc = ("hugetlb=1", "arena_max=1", "mmap_max=0", f"trim_threshold={1 << 40}")
    environment = os.environ | {
        "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in malloc),
        "KMP_BLOCKTIME": "5",
        "OMP_NUM_THREADS": str(threads),
        "TF_CPP_MIN_LOG_LEVEL": "2",
    }
    cores = sorted(os.sched_getaffinity(0))[:threads]
    script = Path(__file__).with_name("time_cpu.py")
    command = [sys.executable, script, str(threads), arguments.isa, arguments.workloads, *arguments.only]
    timing = subprocess.run(
        command, env=environment, preexec_fn=lambda: os.sched_setaffinity(0, cores), stdout=subprocess.PIPE
    )
    if timing.returncode != 0:
        sys.exit(1)
    return json.loads(timing.stdout)


def processor() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"{fields.get('model name', 'an unnamed processor')} (family {fields.get('cpu family', 'unknown')})"


def section(title: str, result: dict, ratios: dict[str, float]) -> list[str]:
    times, noise = result["times"], result["noise"]
    noisy = ", ".join(name for name in noise if noise[name] >= 0.1)
    return [
        f"## {title}",
        f"Against the fastest peer: {report.summary(ratios)}.\n"
        f"With int64 indices: {report.summary(report.speedups(times, 'xjit, int64', result['versions']))}.\n"
        + (f"The noise stayed above 10% on {noisy}." if noisy else "The noise is under 10% on every workload."),
        report.table(times, {"speed-up": ratios}, noise),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=WORKLOADS)
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="time only these workloads")
    parser.add_argument("--threads", type=int, choices=(1, 2), help="time only this many")
    parser.add_argument("--isa", default="best", choices=("best", "portable", "neon", "avx2", "avx512", "avx512_vbmi"))
    arguments = parser.parse_args()
    if not arguments.workloads.is_file():
        parser.error(f"there is no {arguments.workloads}")
    known = [workload.name for workload in read_workloads(arguments.workloads, [])]
    if unknown := [name for name in arguments.only if name not in known]:
        parser.error(f"there is no workload {unknown[0]}; there are {', '.join(known)}")

    sections, series = [], {}
    for threads in [arguments.threads] if arguments.threads else [1, 2]:
        title = "1 thread" if threads == 1 else f"{threads} threads"
        result = measure(threads, arguments)
        series[title] = report.speedups(result["times"], "xjit", result["versions"])
        sections += section(title, result, series[title])
    peers = ", ".join(f"{name} {version}" for name, version in result["versions"].items())
    setting = f"{os.cpu_count()} cores of {processor()}, with xjit's `{result['isa']}` kernels.\nPeers: {peers}."
    print(setting, *sections, sep="\n\n")
    if arguments.only or arguments.threads or arguments.isa != "best" or arguments.workloads != WORKLOADS:
        return
    head = [
        "# Gather on the CPU: speed",
        f"Written by `./run bench-gather`, on {setting}",
        "![Speed-up over the fastest peer](gather-cpu.svg)",
        METHOD.strip(),
    ]
    folder = ROOT / "docs/speed"
    (folder / "gather-cpu.md").write_text("\n\n".join(head + sections) + "\n")
    report.chart(folder / "gather-cpu.svg", "xjit gather on the CPU", series)
    print(f"\nWrote {folder / 'gather-cpu.md'} and its chart.")


if __name__ == "__main__":
    main()
