"""Times xjit's CPU gather beside NumPy, PyTorch, JAX, ONNX Runtime and TensorFlow, and writes the manual's page."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import report
from workloads import ROOT, SHARED_WORKLOADS

METHOD = """\
Each thread count has one process, pinned to that many cores, in which the contestants take turns on uniform random
indices. A time is the median of five rounds, in microseconds, and every result is compared with NumPy's first.

- xjit plans and checks its indices on every call, is called from Python like the others, and is built with `-O2` and no
  `-march`. It gets int32 indices; the second column shows int64.
- Each peer uses the fastest of its spellings in `bench/gather/cpu_peers.py`, with indices converted beforehand. NumPy
  and JAX clamp indices instead of checking them.
- Outputs are preallocated where a peer allows it. For the rest, malloc reuses freed memory. All get huge pages.
- `minilm_license` is the word-embedding table of all-MiniLM-L6-v2, looked up for the tokens of `LICENSE`.
- `copy` is NumPy's copy of the output, on one thread.
- On wide rows xjit's two columns do the same work, so the gap between them shows the machine's noise. There xjit and
  the best peer both run at about the speed of a copy.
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
    command = [
        sys.executable,
        Path(__file__).with_name("time_cpu.py"),
        str(threads),
        arguments.workloads,
        *arguments.only,
    ]
    return json.loads(
        subprocess.check_output(command, env=environment, preexec_fn=lambda: os.sched_setaffinity(0, cores))
    )


def processor() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"{fields.get('model name', 'an unnamed processor')} (family {fields.get('cpu family', 'unknown')})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=SHARED_WORKLOADS)
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="time only these, and write no page")
    arguments = parser.parse_args()
    if not arguments.workloads.is_file():
        parser.error(f"no workloads at {arguments.workloads}: name a file with --workloads")

    sections, series = [], {}
    for threads, title in ((1, "1 thread"), (2, "2 threads")):
        result = measure(threads, arguments)
        times, versions = result["times"], result["versions"]
        series[title] = report.speedups(times, "xjit", versions)
        sections += [
            f"## {title}",
            f"Against the fastest peer: {report.summary(series[title])}.\n"
            f"With int64 indices: {report.summary(report.speedups(times, 'xjit, int64', versions))}.",
            report.table(times, {"speed-up": series[title]}),
        ]
    print(*sections, sep="\n\n")
    if arguments.only:
        return
    peers = ", ".join(f"{name} {version}" for name, version in versions.items())
    head = [
        "# Gather on the CPU: speed",
        f"Written by `./run bench-gather`, on {os.cpu_count()} cores of {processor()}.\nPeers: {peers}.",
        "![Speed-up over the fastest peer](gather-cpu.svg)",
        METHOD.strip(),
    ]
    folder = ROOT / "docs/speed"
    folder.mkdir(exist_ok=True)
    (folder / "gather-cpu.md").write_text("\n\n".join(head + sections) + "\n")
    report.chart(folder / "gather-cpu.svg", "xjit gather on the CPU", series)
    print(f"\nWrote {folder / 'gather-cpu.md'} and its chart.")


if __name__ == "__main__":
    main()
