"""Runs the launch benchmarks, prints their figures, and writes them to docs/speed/launch.md."""

import json
import os
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 11
LARGE_ROUNDS = 5  # For the cases that are slow to set up.
STORE_FOLDERS = (ROOT / "build", Path("/dev/shm"))  # On the disk, and in memory.

Cases = dict[str, list[dict[str, Any]]]


def run(program: str, pattern: str, rounds: int, folder: Path = STORE_FOLDERS[0]) -> Cases:
    """Each case's results, by its name without the settings."""
    command = [
        program,
        f"--benchmark_filter={pattern}",
        f"--benchmark_repetitions={rounds}",
        f"--benchmark_enable_random_interleaving={rounds > 1}",
        "--benchmark_min_time=0.2s",
        "--benchmark_format=json",
    ]
    cases: Cases = defaultdict(list)
    output = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(folder)}
    ).stdout
    for case in json.loads(output)["benchmarks"]:
        if case.get("error_occurred"):
            raise SystemExit(f"{case['name']}: {case['error_message']}")
        if case["run_type"] == "iteration":
            cases[re.sub(r"/(iterations:\d+|real_time)", "", case["name"])].append(case)
    return cases


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{os.cpu_count()} cores ({model[1] if model else os.uname().machine})"


def median_of(cases: Cases, name: str, field: str) -> float:
    return float(statistics.median(case[field] for case in cases[name]))


def store_section(program: str, folder: Path) -> str:
    cases = run(program, "StoreLoad|StorePlainRead", ROUNDS, folder)
    cases |= run(program, "StoreReadAmong", LARGE_ROUNDS, folder)
    cases |= run(program, "StoreWrite", 1, folder)
    median = partial(median_of, cases)

    def ratio(time: float, base_time: float) -> str:
        return f"{time / 1e3:,.1f} | {base_time / 1e3:,.1f} | {time / base_time:.2f}x"

    def against(name: str, base: str) -> str:
        return ratio(median(name, "real_time"), median(base, "real_time"))

    few = "StoreReadAmong/hundred/100"
    writes = ratio(median("StoreWrite", "among_100000_ns"), median("StoreWrite", "among_100_ns"))
    file_system = subprocess.check_output(["df", "--output=fstype", folder], text=True).split()[-1]
    return f"""| On {file_system} | Compared with | µs | µs there | Ratio |
|---|---|---|---|---|
| A miss that loads 1 MiB | one `read` of the file | {against("StoreLoad", "StorePlainRead")} |
| Reading 100 entries of 100,000 | 100 of 100 | {against("StoreReadAmong/hundred/100000", few)} |
| Reading any entry of 100,000 | 100 of 100 | {against("StoreReadAmong/all/100000", few)} |
| A write among 100,000 | among 100 | {writes} |

The slowest write among 100,000 took {median("StoreWrite", "slowest_seconds"):.2f} s.
"""


def page(cases: Cases, stores: str) -> str:
    median = partial(median_of, cases)

    def call(name: str) -> str:
        return f"{1e9 / median(name, 'items_per_second'):,.0f}"

    def scaling(name: str) -> str:
        return (
            f"{median(f'{name}/threads:2', 'items_per_second') / median(f'{name}/threads:1', 'items_per_second'):.2f}x"
        )

    def mib(field: str) -> str:
        return f"{median('FunctionsThroughBudget/10000', field) / 2**20:.1f} MiB"

    charged, used = (median("Bookkeeping/functions:1", field) for field in ("charged_per_entry", "heap_per_entry"))
    return f"""# Speed of launch

`./run bench-launch` writes this page. The figures are from {processor()}, with g++ at `-O2`.
Each time is the median of {ROUNDS} interleaved rounds, or of {LARGE_ROUNDS} where entries are counted.
A write's is the mean of one long run that takes the two stores in turn.

## A launch

The function has four inputs and an empty executable, so these are the costs that xjit adds to a call.

| Case | ns on one thread | Throughput of two threads, against one |
|---|---|---|
| A cache hit | {call("Hit/threads:1")} | {scaling("Hit")} |
| A hit that shares two read-only variables | {call("SharedVariables/threads:1")} | {scaling("SharedVariables")} |
| One key among 10 | {call("OneKeyAmong/10")} | |
| One key among 100,000 | {call("OneKeyAmong/100000")} | |
| A random key among 10 | {call("RandomKeyAmong/10")} | |
| A random key among 100,000, which do not fit the processor's caches | {call("RandomKeyAmong/100000")} | |
| A declined call, which takes the cache's mutex | {call("Declined")} | |

A hit makes no allocation and takes no exclusive lock; the tests count both.

## The disk store

The back end's own work is left out, and the files are in the kernel's cache. The stores of 100 and 100,000 entries have
4 kB in each and are full, so every write evicts. One write scans the folder each time that eviction has gone through
all the entries. On a disk, the file system's own calls slow down as a folder grows.

{stores}
## Memory

With one launch held open, 10,000 functions of 1 MiB pass through a budget of {mib("budget_bytes")}. The heap peaks at
{mib("peak_heap_bytes")}, of which the held launch has {mib("held_bytes")}. A small entry is charged
{charged:,.0f} bytes for its bookkeeping, and uses {used:,.0f}.
"""


def main() -> None:
    program = sys.argv[1]
    cases = run(program, "^Hit|SharedVariables|Declined", ROUNDS)
    cases |= run(program, "KeyAmong", LARGE_ROUNDS)
    cases |= run(program, "FunctionsThroughBudget/10000|Bookkeeping/functions:1/", 1)
    text = page(cases, "\n".join(store_section(program, folder) for folder in STORE_FOLDERS))
    print(text)
    (ROOT / "docs/speed/launch.md").write_text(text)


if __name__ == "__main__":
    main()
