"""xjit's pooled lookup in PyTorch, with a sparse gradient. Call `load` once, then `embedding_bag`."""

from pathlib import Path
from typing import Any

import torch
import torch_gather
from torch import Tensor


def embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    weights: Tensor | None = None,
    mode: str = "sum",
    padding_row: int | None = None,
) -> Tensor:
    """Pools rows `indices[offsets[b] : offsets[b + 1]]` of `table` for each b, by "sum", "mean" or "max".

    The table's gradient is sparse and coalesced. A weighted mean divides by the sum of the weights.
    """
    weights = None if weights is None else weights.float().contiguous()
    tensors = table.contiguous(), indices.contiguous(), offsets.to(indices.dtype).contiguous(), weights
    if any(tensor is not None and tensor.device != table.device for tensor in tensors):
        raise ValueError(f"embedding_bag: want every tensor on the table's device, {table.device}")
    return torch.ops.xjit.embedding_bag.default(*tensors, mode, padding_row)


def load(folder: Path, cuda: bool = False) -> None:
    """Registers these operators, and gather's, from the libraries in `folder`."""
    torch_gather.load(folder, cuda)
    torch.library.register_fake("xjit::embedding_bag", _fake)
    torch.library.register_autograd("xjit::embedding_bag", _backward, setup_context=_remember)


def _fake(table: Tensor, indices: Tensor, offsets: Tensor, *options: Any) -> Tensor:
    return table.new_empty(offsets.numel() - 1, table.shape[1])


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.options = inputs[4:]


@torch.autograd.function.once_differentiable
def _backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    arguments = upstream.contiguous(), *ctx.saved_tensors, *ctx.options
    of_table = of_weights = None
    if ctx.needs_input_grad[0]:
        rows, sums, count = torch.ops.xjit.embedding_bag_table_gradient(*arguments)
        used, shape = int(count), ctx.saved_tensors[0].shape
        of_table = torch.sparse_coo_tensor(
            rows[None, :used], sums[:used], shape, is_coalesced=True, check_invariants=False
        )
    if ctx.saved_tensors[3] is not None and ctx.needs_input_grad[3]:
        of_weights = torch.ops.xjit.embedding_bag_weights_gradient(*arguments).view_as(ctx.saved_tensors[3])
    return of_table, None, None, of_weights, None, None
