"""Times xjit's pooled lookups beside PyTorch's on a GPU. It needs a CUDA build of PyTorch."""

import argparse
import ctypes
import statistics
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from compare_cpu import check_close
from lookups import BUILT, Lookup, TorchLookup
from pooled_workloads import DEFAULT_WORKLOADS, read_workloads
from torch import Tensor

ROUNDS = 21


class Table(ctypes.Structure):
    """Mirrors `Table` in cuda_module.cu."""

    _fields_ = [
        *[
            (name, ctypes.c_int64)
            for name in ["format", "rows", "width", "bags", "index_count", "mode", "padding_row", "table_bytes"]
        ],
        *[(name, ctypes.c_void_p) for name in ("table", "indices", "offsets", "weights")],
    ]


class Xjit:
    """Holds a workload's tables on the device."""

    def __init__(self, library: ctypes.CDLL, parts: list[Lookup]) -> None:
        self.library, self.held = library, list[Tensor]()
        self.tables = (Table * len(parts))(*map(self._describe, parts))
        self.shape = (parts[0].bags, sum(part.width for part in parts))
        self.slot = torch.zeros(256, dtype=torch.uint8, device="cuda")

    def _describe(self, part: Lookup) -> Table:
        sizes = (part.format, len(part.table), part.width, part.bags, len(part.indices), part.mode)
        pointers = [self._place(array) for array in (part.table, part.indices, part.offsets, part.weights)]
        return Table(*sizes, -1 if part.padding_row is None else part.padding_row, part.table.nbytes, *pointers)

    def _place(self, array: np.ndarray | None) -> int | None:
        if array is None:
            return None
        self.held.append(torch.from_numpy(array).cuda())
        return self.held[-1].data_ptr()

    def _handles(self) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
        return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream), ctypes.c_void_p(self.slot.data_ptr())

    def __call__(self) -> Tensor:
        out = torch.empty(self.shape, device="cuda")
        result = ctypes.c_void_p(out.data_ptr()), ctypes.c_size_t(out.numel())
        if self.library.Pool(self.tables, len(self.tables), *result, *self._handles()) != 0:
            raise RuntimeError("xjit refused the call")
        return out

    def check_errors(self) -> None:
        stream, slot = self._handles()
        if self.library.Await(slot, stream) != 0:
            raise RuntimeError("xjit found a bad index or offset")


def microseconds(call: Callable[[], object], evictor: Tensor) -> float:
    """Clearing `evictor` empties the cache, and keeps the device busy while the call is enqueued."""
    times = []
    for _ in range(ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        evictor.zero_()
        start.record()
        call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3)
    return float(statistics.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="the workloads to time")
    parser.add_argument("--workloads", type=Path, default=DEFAULT_WORKLOADS)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this PyTorch has no GPU to run on")
    library = ctypes.CDLL(str(BUILT / "lookup_cuda.so"))
    evictor, source = (torch.empty(1 << 30, dtype=torch.uint8, device="cuda") for _ in range(2))
    bytes_a_microsecond = 2 * source.nbytes / microseconds(lambda: evictor.copy_(source), evictor)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}. Microseconds, the median of {ROUNDS}.")
    print("The last column is the time that the distinct rows' bytes need at a device copy's rate, over xjit's.\n")
    print("| workload | xjit | PyTorch | PyTorch / xjit | of a copy's rate |\n|---|---:|---:|---:|---:|")
    ratios = []
    for workload in read_workloads(arguments.workloads, arguments.only):
        whole, parts = workload.inputs()
        ours = Xjit(library, parts)
        peers = [TorchLookup.of(whole.indexed_by(kind), "cuda").operator() for kind in ("int32", "int64")]
        check_close(ours().cpu(), TorchLookup.of(whole).operator()())
        time, peer_time = microseconds(ours, evictor), min(microseconds(peer, evictor) for peer in peers)
        ours.check_errors()
        least = len(np.unique(whole.indices)) * whole.table[0].nbytes / bytes_a_microsecond
        ratios.append(peer_time / time)
        print(f"| {workload.name} | {time:,.1f} | {peer_time:,.1f} | {ratios[-1]:.2f}x | {least / time:.0%} |")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}x.")


if __name__ == "__main__":
    main()
