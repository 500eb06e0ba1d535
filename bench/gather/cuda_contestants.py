"""xjit and its peers on a GPU, for params [b, o, r, s], int64 indices [b, p] and out [b, o, p, s].

A spelling is a call that returns the result. Whatever can be prepared beforehand is, untimed.
"""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import torch
import xjit_call
from workloads import Workload

Spellings = Iterator[tuple[str, Callable[[], Any]]]


class Xjit:
    """Runs under the error policy, on PyTorch's current stream."""

    def __init__(self, path: Path) -> None:
        self.module = ctypes.CDLL(str(path))
        self.module.gradient_scratch_bytes.restype = ctypes.c_size_t
        self.module.error_slot_bytes.restype = ctypes.c_size_t
        self.slot = torch.zeros(self.module.error_slot_bytes(), dtype=torch.uint8, device="cuda")

    def _bind(self, function: Any, call: object, keep: tuple[torch.Tensor, ...], *extra: object) -> Callable:
        """The call returns the first of `keep`, and keeps them all alive."""

        def run() -> torch.Tensor:
            stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
            xjit_call.check(function(call, stream, ctypes.c_void_p(self.slot.data_ptr()), *extra))
            return keep[0]

        return run

    def gather(self, workload: Workload, params: torch.Tensor, indices: torch.Tensor, out: torch.Tensor) -> Callable:
        call = xjit_call.describe(workload, indices.itemsize, params.data_ptr(), indices.data_ptr(), out.data_ptr())
        return self._bind(self.module.gather, call, (out, params, indices))

    def gradient(
        self, workload: Workload, result: torch.Tensor, indices: torch.Tensor, upstream: torch.Tensor
    ) -> Callable:
        call = xjit_call.describe(
            workload, indices.itemsize, result.data_ptr(), indices.data_ptr(), upstream.data_ptr()
        )
        scratch = torch.empty(self.module.gradient_scratch_bytes(call), dtype=torch.uint8, device="cuda")
        extra = (ctypes.c_void_p(scratch.data_ptr()), ctypes.c_size_t(scratch.numel()))
        return self._bind(self.module.gradient, call, (result, indices, upstream, scratch), *extra)


def indexed(params: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    batch = torch.arange(params.shape[0], device=params.device)[:, None, None]
    outer = torch.arange(params.shape[1], device=params.device)[None, :, None]
    return params[batch, outer, indices[:, None, :]]


def compiled_spellings(params: torch.Tensor, indices: torch.Tensor) -> Spellings:
    torch.compiler.reset()
    compiled = torch.compile(indexed, dynamic=False, fullgraph=True)
    for index_type in (torch.int32, torch.int64):
        yield f"torch.compile, {index_type}", partial(compiled, params, indices.to(index_type))


def jax_spellings(params: torch.Tensor, indices: torch.Tensor) -> Spellings:
    table, picks = jnp.from_dlpack(params), jnp.from_dlpack(indices.int())
    take = jax.jit(jax.vmap(partial(jnp.take, axis=1, mode="clip")))
    yield "take", partial(take, table, picks)


def gradient_spellings(result: torch.Tensor, indices: torch.Tensor, upstream: torch.Tensor) -> Spellings:
    """For result [r, s], indices [p] and upstream [p, s]. Deterministic algorithms must be on."""
    backward = torch.ops.aten.embedding_dense_backward
    for picks in (indices.int(), indices):
        yield f"embedding backward, {picks.dtype}", partial(backward, upstream, picks, len(result), -1, False)
    yield "index_add_", lambda: result.zero_().index_add_(0, indices, upstream)
