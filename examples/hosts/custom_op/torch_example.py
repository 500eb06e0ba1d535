"""Checks xjit's gather and pooled lookup against PyTorch's own, and times them side by side."""

from collections.abc import Callable
from functools import partial

import torch
from comparison import WORKLOADS, Workload, expect_refusal, parse_arguments, race
from torch import Tensor
from torch_bag import embedding_bag, load
from torch_gather import gather


def spellings(workload: Workload, indices: Tensor) -> dict[str, Callable[[Tensor], Tensor]]:
    """The ways to write the workload as a function of params. Helper indices are made here, outside the timing."""
    shape, flat = workload.params, indices.flatten()
    out = indices.shape + shape[workload.axis + 1 :]
    # On CUDA, reporting a bad index means waiting for the stream, which PyTorch's assertion does not do.
    policy = "clamp" if indices.is_cuda else "error"
    ways = {"xjit": lambda params: gather(params, indices, workload.axis, workload.batch_dims, policy)}
    if workload.batch_dims == 0:
        ways["embedding"] = lambda params: torch.nn.functional.embedding(indices, params)
        ways["indexing"] = lambda params: params[indices]
    else:
        batches = torch.arange(shape[0], device=indices.device)[:, None]
        flat = (batches * shape[1] + indices).flatten()
        spread = indices.view(indices.shape + (1,) * (len(shape) - 2)).expand(out)
        ways["gather"] = lambda params: params.gather(1, spread)
        ways["indexing"] = lambda params: params[batches, indices]
    ways["index_select"] = lambda params: params.flatten(0, workload.axis).index_select(0, flat).view(out)
    return ways


def gradient(function: Callable[[Tensor], Tensor], params: Tensor, upstream: Tensor) -> Tensor:
    return torch.autograd.grad(function(params), params, upstream)[0]


def wait(result: Tensor) -> None:
    if result.is_cuda:
        torch.cuda.synchronize()


def check_contract() -> None:
    params = torch.randn(3, 5, 2, dtype=torch.float64, requires_grad=True)
    indices = torch.tensor([[4, 0], [1, 1], [2, 7]])
    wrapped = partial(gather, indices=indices, axis=1, batch_dims=1, out_of_range="wrap")
    assert torch.autograd.gradcheck(wrapped, params) and torch.autograd.gradgradcheck(wrapped, params)
    torch.library.opcheck(torch.ops.xjit.gather, (params, indices, 1, 1, "fill"))
    assert torch.equal(torch.compile(wrapped, backend="aot_eager", fullgraph=True)(params), wrapped(params))

    picks = torch.tensor([2, 0, 2], dtype=torch.int32)
    for dtype in (torch.bool, torch.int8, torch.bfloat16, torch.complex128):
        table = params.detach().to(dtype).transpose(0, 2)
        assert torch.equal(gather(table, picks, axis=-1), table.index_select(-1, picks))
    assert not gather(params, torch.tensor([3, -1]), out_of_range="fill").any()
    expect_refusal(lambda: gather(params, indices, 1, 1), "indices[2,1] = 7 (position 5) is not in [0, 5)")
    expect_refusal(lambda: gather(params, indices, 3), "axis is 3, want -3 to 2")

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        wrapped(params.detach())
    called = {event.name for event in profile.events() if event.name.startswith("aten::")}
    assert called == {"aten::detach", "aten::new_empty", "aten::empty"}, called
    print("Autograd to second order, torch.compile, other types and bad arguments all hold, and nothing is copied.")


def compare(workload: Workload) -> None:
    params = torch.randn(workload.params, requires_grad=True)
    ways = spellings(workload, torch.randint(workload.params[workload.axis], workload.indices))
    values = params.detach()
    upstream = torch.randn_like(ways["xjit"](values))
    for way in ways.values():
        assert torch.equal(way(values), ways["xjit"](values))
        torch.testing.assert_close(gradient(way, params, upstream), gradient(ways["xjit"], params, upstream))

    race(workload.name, {name: partial(way, values) for name, way in ways.items()}, wait)
    race("  with its gradient", {name: partial(gradient, way, params, upstream) for name, way in ways.items()}, wait)


def torch_bag(
    table: Tensor, indices: Tensor, offsets: Tensor, weights: Tensor | None, mode: str, padding_row: int | None
) -> Tensor:
    """PyTorch's own. Its maximum has no sparse gradient."""
    return torch.embedding_bag(
        table, indices, offsets, False, ["sum", "mean", "max"].index(mode), mode != "max", weights, True, padding_row
    )[0]


def check_bag_contract() -> None:
    table, weights = torch.randn(5, 3, requires_grad=True), torch.rand(6, requires_grad=True)
    indices, offsets = (
        torch.tensor([4, 0, 0, 2, 1, 4], dtype=torch.int32),
        torch.tensor([0, 4, 4, 6], dtype=torch.int32),
    )
    arguments, upstream = (table, indices, offsets, weights, "sum", 2), torch.randn(3, 3)
    ours, theirs = (
        torch.autograd.grad(way(*arguments), (table, weights), upstream) for way in (embedding_bag, torch_bag)
    )
    assert ours[0].is_coalesced() and ours[0].indices().tolist() == [[0, 1, 4]]
    torch.testing.assert_close((ours[0].to_dense(), ours[1]), (theirs[0].to_dense(), theirs[1]))
    for dtype in (torch.half, torch.bfloat16):
        narrow = (table.detach().to(dtype), indices, offsets, None, "max", None)
        assert torch.equal(
            torch.compile(embedding_bag, backend="aot_eager", fullgraph=True)(*narrow), torch_bag(*narrow)
        )
    expect_refusal(lambda: embedding_bag(table, indices + 1, offsets), "indices[0] = 5 is not in [0, 5)")
    expect_refusal(lambda: embedding_bag(table, indices, offsets[:3]), "offsets[2] = 4, want the last offset")
    print("embedding_bag's weights and their gradient, torch.compile, other types and bad arguments all hold.")


def compare_bags(label: str, mode: str, padding_row: int | None = None) -> None:
    table, upstream = torch.randn(200_000, 64, requires_grad=True), torch.randn(1024, 64)
    indices, offsets = torch.randint(len(table), (1024 * 32,)), torch.arange(1025) * 32
    if padding_row is not None:
        indices[torch.rand(len(indices)) < 0.25] = padding_row
    ways = {"xjit": embedding_bag, "embedding_bag": torch_bag}

    def pool(name: str, rows: Tensor) -> Tensor:
        return ways[name](rows, indices, offsets, None, mode, padding_row)

    def learn(name: str) -> Tensor:
        result = gradient(partial(pool, name), table, upstream)
        return result.coalesce() if result.is_sparse else result

    torch.testing.assert_close(*(pool(name, table) for name in ways))
    torch.testing.assert_close(*(learn(name).to_dense() for name in ways))
    race(label, {name: partial(pool, name, table.detach()) for name in ways}, wait)
    race("  with its gradient", {name: partial(learn, name) for name in ways}, wait)


def main() -> None:
    arguments = parse_arguments(__doc__)
    load(arguments.libraries, cuda=arguments.device == "cuda")
    torch.manual_seed(0)
    if arguments.device == "cuda":
        torch.set_default_device("cuda")
        torch.cuda.set_stream(torch.cuda.Stream())  # So that work on any other stream would give wrong answers.
    print(f"PyTorch {torch.__version__} on {arguments.device}, with {torch.get_num_threads()} threads.")
    check_contract()
    print("Each result and gradient equals PyTorch's. Against its fastest spelling:")
    for workload in WORKLOADS:
        compare(workload)
    check_bag_contract()
    compare_bags("sum of a bag", "sum")
    compare_bags("mean, with padding", "mean", padding_row=0)
    compare_bags("maximum", "max")


if __name__ == "__main__":
    main()
