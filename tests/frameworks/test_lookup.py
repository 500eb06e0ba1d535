"""Lookups, their gradients and packed rows against PyTorch's, through the benchmark's Python extension."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench/lookup"))
from lookups import FORMATS, INT4, INT8, MODES, Lookup, TorchLookup, load_xjit, sparse_gradient, stored  # noqa: E402

WIDTHS = [2, 6, 20, 64, 70, 128, 202]


@pytest.fixture(scope="module")
def xjit():
    return load_xjit()


def random_lookup(seed, format, width, mode, weighted=False, padding_row=None):
    random = np.random.default_rng(seed)
    table = stored(torch.from_numpy(random.standard_normal((50, width), np.float32)), format)
    offsets = np.cumsum([0, 0, *random.integers(0, 40, 30), 700, 0])
    weights = (random.integers(-128, 128, offsets[-1]) / 64).astype(np.float32) if weighted else None
    return Lookup(
        format, width, table, random.integers(50, size=offsets[-1]), offsets, weights, MODES.index(mode), padding_row
    )


def pooled(xjit, lookup):
    out = torch.empty(lookup.bags, lookup.width)
    xjit.pool(lookup, out.numpy())
    return out


def as_floats(lookup):
    """The same lookup in the floats that PyTorch says the table holds."""
    table = TorchLookup.of(lookup).table
    if lookup.format == INT8:
        table = torch.ops.quantized.embedding_bag_byte_unpack(table)
    if lookup.format == INT4:
        table = torch.ops.quantized.embedding_bag_4bit_unpack(table)
    return TorchLookup.of(lookup._replace(format=0, table=table.float().numpy()))


@pytest.mark.parametrize("format", range(len(FORMATS)), ids=FORMATS)
@pytest.mark.parametrize("mode, weighted", [("sum", False), ("sum", True), ("mean", False), ("max", False)])
@pytest.mark.parametrize("padding_row", [None, 3])
def test_pooling_and_both_gradients_are_pytorchs(xjit, format, mode, weighted, padding_row):
    for seed, width in enumerate(WIDTHS):
        lookup = random_lookup(seed, format, width, mode, weighted, padding_row)
        peer = as_floats(lookup)
        inputs = [each.requires_grad_() for each in (peer.table, peer.weights) if each is not None]
        expected = peer.operator()()
        torch.testing.assert_close(pooled(xjit, lookup), expected.detach(), rtol=1e-5, atol=2e-4)

        upstream = torch.randn(expected.shape, generator=torch.Generator().manual_seed(seed))
        of_table, *of_weights = torch.autograd.grad(expected, inputs, upstream)
        rows, sums = sparse_gradient(xjit, lookup, upstream)
        assert rows.tolist() == sorted(set(lookup.indices) - {padding_row})
        torch.testing.assert_close(torch.zeros_like(of_table).index_copy(0, rows, sums), of_table, rtol=1e-5, atol=2e-4)
        if weighted:
            gradient = torch.empty(len(lookup.indices))
            xjit.weights_gradient(lookup, upstream.numpy(), gradient.numpy(), np.empty(0, np.uint8))
            torch.testing.assert_close(gradient, of_weights[0], rtol=1e-5, atol=2e-4)


@pytest.mark.parametrize("mode", MODES)
def test_floats_without_weights_have_pytorchs_bits(xjit, mode):
    for seed, width in enumerate(WIDTHS):
        lookup = random_lookup(seed, 0, width, mode)
        assert torch.equal(pooled(xjit, lookup), TorchLookup.of(lookup).operator()())


@pytest.mark.parametrize("format", [INT8, INT4])
@pytest.mark.parametrize("weighted", [False, True])
def test_quantized_sums_are_those_of_pytorchs_quantized_operators(xjit, format, weighted):
    for seed, width in enumerate(WIDTHS):
        lookup = random_lookup(seed, format, width, "sum", weighted)
        torch.testing.assert_close(pooled(xjit, lookup), TorchLookup.of(lookup).operator()(), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("format", [INT8, INT4])
@pytest.mark.parametrize("width", [4, 20, 64, 132])
def test_rows_are_packed_byte_for_byte(xjit, format, width):
    random = np.random.default_rng(width)
    centres = random.standard_normal((3000, 1)) * random.integers(0, 30, (3000, 1))
    values = (centres + random.standard_normal((3000, width))) * 10 ** random.uniform(-9, 2.5, (3000, 1))
    table = values.astype(np.float32)
    expected = stored(torch.from_numpy(table), format)
    packed = np.empty_like(expected)
    (xjit.quantize_8 if format == INT8 else xjit.quantize_4)(table, packed)
    np.testing.assert_array_equal(packed, expected)
