"""A lookup on NumPy arrays, and how xjit and PyTorch each run one. The tests against PyTorch use this too."""

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "build/bench/lookup"
FORMATS = ["float32", "float16", "bfloat16", "int8", "int4"]
MODES = ["sum", "mean", "max"]  # xjit and PyTorch number them alike.
INT8, INT4 = FORMATS.index("int8"), FORMATS.index("int4")


class Lookup(NamedTuple):
    """The tuple that cpu_module.cc reads."""

    format: int
    width: int
    table: np.ndarray  # Holds bfloat16 as int16, and quantized rows as uint8.
    indices: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray | None
    mode: int
    padding_row: int | None

    @property
    def bags(self) -> int:
        return len(self.offsets) - 1

    def indexed_by(self, dtype: str) -> "Lookup":
        return self._replace(indices=self.indices.astype(dtype), offsets=self.offsets.astype(dtype))


def load_xjit(folder: Path = BUILT) -> Any:
    spec = importlib.util.spec_from_file_location("lookup_cpu", folder / "lookup_cpu.so")
    assert spec is not None
    return importlib.util.module_from_spec(spec)


def stored(values: Tensor, format: int) -> np.ndarray:
    """A table of floats in `format`, as PyTorch converts or packs it."""
    if format == INT8:
        return torch.ops.quantized.embedding_bag_byte_prepack(values).numpy()
    if format == INT4:
        return torch.ops.quantized.embedding_bag_4bit_prepack(values).numpy()
    converted = values.to(getattr(torch, FORMATS[format]))
    return (converted.view(torch.int16) if converted.dtype == torch.bfloat16 else converted).numpy()


class TorchLookup(NamedTuple):
    """The arguments of a Lookup as tensors. On the CPU they share the table's memory."""

    lookup: Lookup
    table: Tensor
    indices: Tensor
    offsets: Tensor
    weights: Tensor | None

    @staticmethod
    def of(lookup: Lookup, device: str = "cpu") -> "TorchLookup":
        table = torch.from_numpy(lookup.table).to(device)
        table = table.view(torch.bfloat16) if table.dtype == torch.int16 else table
        indices, offsets = (torch.from_numpy(each).to(device) for each in (lookup.indices, lookup.offsets))
        weight_type = table.dtype if table.is_floating_point() else torch.float32
        weights = None if lookup.weights is None else torch.from_numpy(lookup.weights).to(device, weight_type)
        return TorchLookup(lookup, table, indices, offsets, weights)

    def operator(self, sparse: bool = False) -> Callable[[], Tensor]:
        """A call of the operator itself, which skips the checks that torch.nn.functional makes in Python."""
        lookup, table, indices, offsets, weights = self
        mode, padding_row = lookup.mode, lookup.padding_row
        if lookup.format < INT8:
            pool = torch.embedding_bag
            return lambda: pool(table, indices, offsets, False, mode, sparse, weights, True, padding_row)[0]
        if mode != MODES.index("sum") or padding_row is not None:
            raise ValueError("PyTorch's quantized lookups only sum")
        name = f"embedding_bag_{'byte' if lookup.format == INT8 else '4bit'}_rowwise_offsets"
        quantized = getattr(torch.ops.quantized, name).default
        return lambda: quantized(table, indices, offsets, False, 0, False, weights, None, True)


def sparse_gradient(xjit: Any, lookup: Lookup, upstream: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows and their sums. All memory comes from PyTorch's allocator, as that of its own results does."""
    room = min(len(lookup.table), len(lookup.indices))
    rows, sums = torch.empty(room, dtype=torch.int64), torch.empty(room, lookup.width)
    scratch = torch.empty(xjit.scratch_bytes(lookup), dtype=torch.uint8)
    count = xjit.sparse_gradient(lookup, upstream.numpy(), rows.numpy(), sums.numpy(), scratch.numpy())
    return rows[:count], sums[:count]
