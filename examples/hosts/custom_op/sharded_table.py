"""An embedding table split by rows over processes: each pools its own rows with xjit, and sends only the sums."""

import argparse
import os
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.multiprocessing
from torch import Tensor
from torch_bag import embedding_bag, load

RANKS = 2
ROWS, WIDTH = 100_003, 64  # The rows do not divide evenly.


class Exchange(torch.autograd.Function):
    """Sends `sent[r]` rows to each rank r, and receives `received[r]` from it. Gradients travel the other way."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
        ctx.way_back = received, sent
        out = rows.new_empty(sum(received), *rows.shape[1:])
        dist.all_to_all_single(out, rows.contiguous(), received, sent)
        return out

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return Exchange.apply(upstream, *ctx.way_back), None, None


def rows_per_shard(rows: int) -> int:
    return -(-rows // dist.get_world_size())


def lookup(shard: Tensor, rows: int, ids: Tensor, lengths: Tensor) -> Tensor:
    """Sums the table's rows in each bag of `ids`. This rank holds `shard` of them. All ranks call it at once."""
    # A rank that failed alone would leave the others waiting, so they agree on it first.
    bad = ((ids < 0) | (ids >= rows)).sum()
    dist.all_reduce(bad)
    if bad:
        raise IndexError(f"{bad} of the ranks' ids are not in [0, {rows})")

    # Each bag is cut into a part for each owner. The parts are in order of owner, and then of bag.
    ranks, bags = dist.get_world_size(), len(lengths)
    parts = ids // rows_per_shard(rows) * bags + torch.repeat_interleave(lengths)
    part_lengths = torch.bincount(parts, minlength=ranks * bags)
    asked = torch.stack([torch.full((ranks,), bags), part_lengths.view(ranks, bags).sum(1)], 1)
    owed = torch.empty_like(asked)
    dist.all_to_all_single(owed, asked)
    (parts_asked, ids_asked), (parts_owed, ids_owed) = asked.T.tolist(), owed.T.tolist()

    requests = Exchange.apply(ids[parts.argsort(stable=True)] % rows_per_shard(rows), ids_asked, ids_owed)
    offsets = torch.nn.functional.pad(Exchange.apply(part_lengths, parts_asked, parts_owed).cumsum(0), (1, 0))
    sums = Exchange.apply(embedding_bag(shard, requests, offsets), parts_owed, parts_asked)
    return sums.view(ranks, bags, shard.shape[1]).sum(0)


def table_rows(begin: int, end: int) -> Tensor:
    """Part of the table, made without the rest. It holds whole numbers, so the order of a sum does not matter."""
    return (torch.arange(begin * WIDTH, end * WIDTH) % 10_007).view(-1, WIDTH).float().requires_grad_()


def batches(rank: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Ids, the length of each bag, and an upstream gradient."""
    random = torch.Generator().manual_seed(rank)
    lengths = torch.randint(256, (64 + rank,), generator=random)
    spread = torch.randint(ROWS, (int(lengths.sum()),), generator=random), lengths
    one_shard = torch.randint(10, (500,), generator=random), torch.tensor([499, 0, 1])
    edges = (
        torch.tensor([0, ROWS // RANKS, ROWS // RANKS + 1, ROWS - 1])[: 4 * rank],
        torch.ones(4 * rank, dtype=torch.int64),
    )
    return [
        (*bags, torch.randint(9, (len(bags[1]), WIDTH), generator=random).float())
        for bags in (spread, one_shard, edges)
    ]


def run_rank(rank: int, libraries: Path, folder: Path) -> None:
    load(libraries)
    torch.set_num_threads(1)
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", store, timeout=timedelta(minutes=5), world_size=RANKS, rank=rank)
    begin = rank * rows_per_shard(ROWS)
    shard = table_rows(begin, min(begin + rows_per_shard(ROWS), ROWS))
    results = []
    for ids, lengths, upstream in batches(rank):
        found = lookup(shard, ROWS, ids, lengths)
        found.backward(upstream)
        results.append(found.detach())
    try:
        lookup(shard, ROWS, torch.tensor([ROWS * rank]), torch.tensor([1]))
        raise AssertionError("an id past the end was accepted")
    except IndexError as error:
        print(f"Rank {rank} holds rows {begin} to {begin + len(shard) - 1}. Given a bad id: {error}.\n", end="")
    assert shard.grad is not None and shard.grad.is_sparse
    torch.save((results, shard.grad.to_dense()), folder / f"{rank}.pt")
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, help="the folder that holds the built libraries")
    libraries = parser.parse_args().libraries
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run_rank, (libraries, Path(folder)), nprocs=RANKS)
        outcomes = [torch.load(Path(folder) / f"{rank}.pt") for rank in range(RANKS)]

    table, pooled, sent = table_rows(0, ROWS), 0, 0
    for rank, (results, _) in enumerate(outcomes):
        for (ids, lengths, upstream), found in zip(batches(rank), results, strict=True):
            expected = torch.zeros_like(found).index_add(0, torch.repeat_interleave(lengths), table[ids])
            expected.backward(upstream)
            assert torch.equal(found, expected)
            pooled, sent = pooled + len(ids), sent + RANKS * len(lengths)
    assert torch.equal(torch.cat([gradient for _, gradient in outcomes]), table.grad)
    print(f"The owners pooled {pooled} rows, and sent {sent} sums.")
    print("Every result, and the gradient of every shard, equal those of the whole table in one process.")


if __name__ == "__main__":
    main()
