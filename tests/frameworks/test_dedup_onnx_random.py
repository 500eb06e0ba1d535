"""On random models, ONNX Runtime gives the same results after `xjit dedup` as before.

XJIT_SEEDS=5000 tries more models, and XJIT names another build of the command.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from random_onnx import RISKS, RandomModel

XJIT = os.environ.get("XJIT", Path(__file__).resolve().parents[2] / "build/tools/xjit")
SEEDS = range(int(os.environ.get("XJIT_SEEDS", "300")))


def run(path, feeds, optimize):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


def count_nodes(nodes):
    return sum(1 + sum(count_nodes(attribute.g.node) for attribute in node.attribute) for node in nodes)


def check(seed, folder):
    """Returns whether the model shrank, and whether the optimizer could load it before."""
    model, before, after = RandomModel(seed), folder / f"{seed}.onnx", folder / f"{seed}.dedup.onnx"
    onnx.save(model.proto, before)
    command = [XJIT, "dedup", before, "-o", after, "--json"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    onnx.checker.check_model(after)
    assert report["nodes_after"] == count_nodes(onnx.load(after).graph.node)

    for old, new in zip(run(before, model.feeds, False), run(after, model.feeds, False), strict=True):
        assert (old.shape, old.tobytes()) == (new.shape, new.tobytes()), "with optimization off"
    try:
        optimized = run(before, model.feeds, True)
    except Fail:
        return False, False
    for old, new in zip(optimized, run(after, model.feeds, True), strict=True):
        np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-4, err_msg="with default options")
    return after.stat().st_size < before.stat().st_size, True


@pytest.mark.parametrize("risk", dict.fromkeys(RISKS))
def test_only_float_rounding_changes(risk, tmp_path):
    outcomes, failures = [], []
    for seed in SEEDS:
        if RISKS[seed % len(RISKS)] == risk:
            try:
                outcomes.append(check(seed, tmp_path))
            except Exception as error:
                failures.append(f"seed {seed}: {' '.join(str(error).split())[:300]}")
    assert not failures, "\n".join(failures)
    shrank, loaded = np.mean(outcomes, axis=0)
    assert loaded > 0.5
    assert shrank > (0.8 if risk is None else 0.1)
