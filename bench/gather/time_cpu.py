"""Times xjit and its peers in this process, and prints the times as JSON. compare_cpu.py starts and pins it."""

import argparse
import ctypes
import importlib
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cpu_peers
import numpy as np
import xjit_call
from workloads import ROOT, Workload, read_workloads

OURS = ("xjit", "xjit, int64")
MIN_ROUNDS, MAX_ROUNDS = 5, 25
MAX_NOISE = 0.1


def await_idle() -> None:
    """Thread pools spin for a while after their work, on the cores that the next contestant needs."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.004)
        if time.process_time() - before < 0.001:
            return


def microseconds(call: Callable[[], Any]) -> float:
    """For one call: the mean over about 15 ms of them, after one to warm the caches and wake the threads."""
    await_idle()
    start = time.perf_counter()
    call()
    first = time.perf_counter() - start
    if first > 0.25:  # Warming up makes no difference to these.
        return first * 1e6
    repeats = max(1, min(2000, int(0.015 / first)))
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats * 1e6


def noise_of(ours: list[float], theirs: list[float]) -> float:
    """Half the width of the 95% confidence interval of the median ratio, as a box plot's notch estimates it."""
    low, median, high = statistics.quantiles([a / b for a, b in zip(theirs, ours, strict=True)], method="inclusive")
    return 1.57 * (high - low) / math.sqrt(len(ours)) / median


def take_turns(contestants: dict[str, Callable]) -> tuple[dict[str, float], float]:
    """Each contestant's median time, and the noise of xjit's ratio to the fastest peer."""
    times = {name: [microseconds(call)] for name, call in contestants.items()}
    racing = list(contestants)
    while True:
        for name in racing:
            times[name].append(microseconds(contestants[name]))
        medians = {name: statistics.median(samples) for name, samples in times.items()}
        peers = [name for name in racing if name in cpu_peers.PEERS]
        best = min(peers, key=lambda name: medians[name])
        noise = max(noise_of(times[name], times[best]) for name in OURS)
        rounds = len(times[best])
        if rounds == MAX_ROUNDS or (rounds >= MIN_ROUNDS and noise < MAX_NOISE):
            return medians, noise
        racing = [name for name in racing if name not in peers or min(times[name]) < 2 * medians[best]]


def time_workload(function: Any, workload: Workload) -> tuple[dict[str, float], float]:
    params, indices = workload.random_params(), workload.random_indices()
    expected = np.stack([table.take(picks, axis=1) for table, picks in zip(params, indices, strict=True)])
    out = np.empty_like(expected)

    def fastest(spellings: cpu_peers.Spellings) -> Callable:
        timed = []
        for name, call in spellings:
            out.fill(0)
            result = call()
            if isinstance(result, int):  # xjit returns a status.
                xjit_call.check(result)
                result = out
            if not np.array_equal(np.asarray(result).ravel().view(np.uint8), expected.ravel().view(np.uint8)):
                raise RuntimeError(f"{workload.name}: wrong result from {name}")
            timed.append((microseconds(call), call))
        # Close ones get a second look, so that a noisy moment does not choose.
        best = min(first for first, _ in timed)
        close = [(first, call) for first, call in timed if first < 1.5 * best]
        return close[0][1] if len(close) == 1 else min(close, key=lambda one: min(one[0], microseconds(one[1])))[1]

    typed_indices = dict(zip(OURS, (indices.astype(np.int32), indices.astype(np.int64)), strict=True))
    calls = {
        name: xjit_call.describe(workload, typed.itemsize, params.ctypes.data, typed.ctypes.data, out.ctypes.data)
        for name, typed in typed_indices.items()
    }
    contestants = {
        name: fastest(iter([(name, partial(function, ctypes.addressof(call.contents)))]))
        for name, call in calls.items()
    }
    contestants |= {name: fastest(spell(params, indices, out)) for name, spell in cpu_peers.PEERS.items()}
    contestants["copy"] = partial(np.copyto, out, expected)
    return take_turns(contestants)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("threads", type=int, choices=(1, 2))
    parser.add_argument("isa")
    parser.add_argument("workloads", type=Path)
    parser.add_argument("only", nargs="*")
    arguments = parser.parse_args()
    cpu_peers.use_threads(arguments.threads)
    sys.path.append(str(ROOT / "build/bench/gather"))
    module = importlib.import_module("gather_cpu")
    function = module.on_one_thread if arguments.threads == 1 else module.on_two_threads
    try:
        isa = module.use_isa(arguments.isa)
    except ValueError as error:
        sys.exit(str(error))
    times, noise = {}, {}
    for workload in read_workloads(arguments.workloads, arguments.only):
        times[workload.name], noise[workload.name] = time_workload(function, workload)
        shown = ", ".join(f"{name} {value:,.1f}" for name, value in times[workload.name].items())
        print(f"{arguments.threads} thread(s), {workload.name}, microseconds: {shown}", file=sys.stderr)
    json.dump({"versions": cpu_peers.versions(), "isa": isa, "times": times, "noise": noise}, sys.stdout)


if __name__ == "__main__":
    main()
