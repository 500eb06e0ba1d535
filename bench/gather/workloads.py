"""The gathers to time, and their inputs."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = Path(__file__).with_name("workloads.tsv")


@dataclass(frozen=True)
class Workload:
    name: str
    dtype: np.dtype
    params_shape: tuple[int, ...]
    indices_shape: tuple[int, ...]
    axis: int
    batch_dims: int

    @property
    def sizes(self) -> tuple[int, int, int, int, int]:
        """Batches, outer, rows, picks and slice: params is [b, o, r, s], indices [b, p] and the output [b, o, p, s]."""
        params, batch, axis = self.params_shape, self.batch_dims, self.axis
        parts = (params[:batch], params[batch:axis], [params[axis]], self.indices_shape[batch:], params[axis + 1 :])
        batches, outer, rows, picks, width = (math.prod(part) for part in parts)
        return batches, outer, rows, picks, width

    def random_params(self) -> np.ndarray:
        """[b, o, r, s] of random bits, masked to normal numbers, which no peer may round or flush."""
        batches, outer, rows, _, width = self.sizes
        count = batches * outer * rows * width
        words = np.random.default_rng(1).bit_generator.random_raw(-(-count * self.dtype.itemsize // 8))
        words &= 0xBBFFBBFFBBFFBBFF
        words |= 0x0400040004000400
        return words.view(self.dtype)[:count].reshape(batches, outer, rows, width)

    def random_indices(self) -> np.ndarray:
        """[b, p], uniform."""
        batches, _, rows, picks, _ = self.sizes
        return np.random.default_rng(2).integers(rows, size=(batches, picks))


def read_workloads(path: Path, only: list[str]) -> list[Workload]:
    def shape(text: str) -> tuple[int, ...]:
        return tuple(int(dim) for dim in text.split(",") if dim)

    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            Workload(
                row["name"],
                np.dtype(row["dtype"]),
                shape(row["params"]),
                shape(row["indices"]),
                int(row["axis"]),
                int(row["batch_dims"]),
            )
            for row in csv.DictReader(file, delimiter="\t")
            if not only or row["name"] in only
        ]
