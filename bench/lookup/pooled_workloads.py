"""The lookups to time, and their inputs.

In a list of workloads, `lengths` is `fixed:N`; `geometric:N` or `pareto:N` (of shape 1.2), with about that mean; or
`dlrm`, which is 26 tables with DLRM's fixed lengths. `ids` is `uniform`, or `zipf` (of exponent 1.05, over shuffled
rows). If `padded`, a quarter of the indices are row 0, the padding row.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from lookups import FORMATS, MODES, Lookup, stored

DEFAULT_WORKLOADS = Path(__file__).with_name("workloads.tsv")
DLRM_LENGTHS = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]


@dataclass(frozen=True)
class Workload:
    name: str
    format: int
    rows: int
    width: int
    bags: int
    lengths: str
    ids: str
    mode: int
    weighted: bool
    padded: bool

    @property
    def kind(self) -> str:
        if self.padded or MODES[self.mode] == "max":
            return "padding and max"
        return "small" if self.bags < 100 else "large and plain"

    def inputs(self) -> tuple[Lookup, list[Lookup]]:
        """The workload as one lookup, and as one for each of its tables. Both give the same bytes."""
        random = np.random.default_rng(1)
        # A block of a prime number of rows, repeated: drawing gigabytes would take longer than timing them.
        block = stored(torch.from_numpy(random.standard_normal((8191, self.width), np.float32)), self.format)
        table = np.empty((self.rows, block.shape[1]), block.dtype)
        for first in range(0, self.rows, len(block)):
            table[first : first + len(block)] = block[: self.rows - first]
        if self.lengths != "dlrm":
            whole = self._lookup(random, table, self._lengths(random))
            return whole, [whole]

        examples, rows = self.bags // len(DLRM_LENGTHS), self.rows // len(DLRM_LENGTHS)
        parts = [
            self._lookup(random, table[k * rows : (k + 1) * rows], np.full(examples, length))
            for k, length in enumerate(DLRM_LENGTHS)
        ]
        indices = np.hstack([part.indices.reshape(examples, -1) + k * rows for k, part in enumerate(parts)])
        weights = [part.weights.reshape(examples, -1) for part in parts if part.weights is not None]
        whole = parts[0]._replace(
            table=table,
            indices=indices.ravel(),
            offsets=np.cumsum([0, *DLRM_LENGTHS * examples]),
            weights=np.hstack(weights).ravel() if weights else None,
        )
        return whole, parts

    def _lengths(self, random: np.random.Generator) -> np.ndarray:
        law, number = self.lengths.split(":")
        mean = int(number)
        if law == "geometric":
            return random.geometric(1 / mean, self.bags)
        if law == "pareto":
            return np.rint((1 + random.pareto(1.2, self.bags)) * mean / 6).astype(np.int64)
        if law == "fixed":
            return np.full(self.bags, mean)
        raise ValueError(f"{self.name}: lengths is {self.lengths}, want fixed, geometric, pareto or dlrm")

    def _lookup(self, random: np.random.Generator, table: np.ndarray, lengths: np.ndarray) -> Lookup:
        count, rows = int(lengths.sum()), len(table)
        if self.ids == "zipf":
            shares = np.cumsum(np.arange(1, rows + 1) ** -1.05)
            indices = random.permutation(rows)[np.searchsorted(shares, random.random(count) * shares[-1])]
        else:
            indices = random.integers(rows, size=count)
        if self.padded:
            indices[random.random(count) < 0.25] = 0
        # PyTorch's weights have the table's type, so these are exact in any.
        weights = (random.integers(1, 129, count) / 128).astype(np.float32) if self.weighted else None
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        return Lookup(self.format, self.width, table, indices, offsets, weights, self.mode, 0 if self.padded else None)


def read_workloads(path: Path, only: list[str]) -> list[Workload]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            Workload(
                row["name"],
                FORMATS.index(row["rows_as"]),
                int(row["rows"]),
                int(row["dim"]),
                int(row["bags"]),
                row["lengths"],
                row["ids"],
                MODES.index(row["mode"]),
                row["weighted"] == "1",
                row["padded"] == "1",
            )
            for row in csv.DictReader(file, delimiter="\t")
            if not only or row["name"] in only
        ]
