"""What `xjit dedup` writes passes ONNX's checker, and gives the same bits in ONNX Runtime as what it read."""

import json
import subprocess
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared/graph/data/onnx"


def run(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    onnxruntime.set_seed(1)
    session = onnxruntime.InferenceSession(path, options)
    random = np.random.default_rng(0)
    feeds = {}
    for value in session.get_inputs():
        shape = [size if isinstance(size, int) else 6 for size in value.shape]
        dtype = np.dtype(value.type[len("tensor(") : -1].replace("float", "float32"))
        feeds[value.name] = (random.uniform(0, 1, shape) if dtype.kind == "f" else random.integers(0, 2, shape)).astype(
            dtype
        )
    return session.run(None, feeds)


def check(source, target):
    command = [ROOT / "build/tools/xjit", "dedup", source, "-o", target, "--json"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    onnx.checker.check_model(target, full_check=True)
    for before, after in zip(run(source), run(target), strict=True):
        assert (before.dtype, before.shape, before.tobytes()) == (after.dtype, after.shape, after.tobytes())
    return report


@pytest.mark.parametrize("name", sorted(path.name for path in DATA.glob("*.onnx")))
def test_a_recorded_model_gives_the_same_bits(name, tmp_path):
    check(DATA / name, tmp_path / name)


@pytest.mark.parametrize("name", ["model.onnx", "model_quantized.onnx"])
def test_minilm_shrinks_and_gives_the_same_bits(name, tmp_path):
    source = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}")
    report = check(source, tmp_path / "model.onnx")
    assert report["nodes_after"] < 0.85 * report["nodes_before"]
    before, after = onnx.load(source), onnx.load(tmp_path / "model.onnx")
    assert (after.producer_name, after.graph.input, after.graph.output) == (
        before.producer_name,
        before.graph.input,
        before.graph.output,
    )


def test_functions_with_attribute_references(tmp_path):
    text = """
        <ir_version: 8, opset_import: ["" : 17, "my" : 1]>
        main (float[4] x) => (float[4] y) {
            a = my.Twice <slope = 0.5> (x)
            b = my.Twice <slope = 0.5> (x)
            c = my.Twice <slope = 2.0> (x)
            y = Sum (a, b, c)
        }
        <domain: "my", opset_import: ["" : 17]>
        Twice <slope> (p) => (r) {
            n = Neg (p)
            u = LeakyRelu <alpha: float = @slope> (n)
            v = LeakyRelu <alpha: float = @slope> (n)
            w = LeakyRelu (n)
            r = Sum (u, v, w)
        }
    """
    onnx.save(onnx.parser.parse_model(text), tmp_path / "in.onnx")
    assert check(tmp_path / "in.onnx", tmp_path / "out.onnx")["merged_by_op"] == {"LeakyRelu": 1, "my.Twice": 1}
