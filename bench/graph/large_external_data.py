"""Dedups an ONNX model with 4 GiB of external data, half of it repeated, and prints the bytes, time and peak memory.

It needs 6 GiB in the temporary folder. On a terminal, the command's progress shows.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

XJIT = Path(__file__).resolve().parents[2] / "build/tools/xjit"
LAYERS, WIDTH = 64, 4096
WEIGHT_BYTES = WIDTH * WIDTH * 4

# A child's peak memory starts at its parent's, so a small Python in between does the measuring.
PEAK = "import os,sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)[2].ru_maxrss)"


def write_model(path: Path) -> None:
    """The second half of the layers repeats the first. Distinct weights differ only at their ends, the worst case."""
    weight = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), np.float32) / WIDTH**0.5
    nodes, weights = [], []
    with open(path.with_name("weights.bin"), "wb") as data:
        for layer in range(LAYERS):
            tensor = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[WIDTH, WIDTH])
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in (("location", "weights.bin"), ("offset", data.tell()), ("length", WEIGHT_BYTES)):
                tensor.external_data.add(key=key, value=str(value))
            weight[-1, -1] = layer % (LAYERS // 2) / LAYERS
            weight.tofile(data)
            weights.append(tensor)
            nodes.append(helper.make_node("MatMul", [f"h{layer}", tensor.name], [f"h{layer + 1}"]))
    first, last = (helper.make_tensor_value_info(f"h{i}", TensorProto.FLOAT, [1, WIDTH]) for i in (0, LAYERS))
    graph = helper.make_graph(nodes, "layers", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    path.write_bytes(model.SerializeToString())


def run(path: Path) -> bytes:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_prepacking", "1")  # Or it holds a copy of every weight.
    session = onnxruntime.InferenceSession(path, options)
    return bytes(session.run(None, {"h0": np.ones((1, WIDTH), np.float32)})[0])


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder) / "model.onnx", Path(folder) / "out/model.onnx"
        write_model(source)
        command = [str(XJIT), "dedup", str(source), "-o", str(target), "--json"]
        started = time.perf_counter()
        done = subprocess.run([sys.executable, "-S", "-c", PEAK, *command], stdout=subprocess.PIPE, check=True)
        seconds = time.perf_counter() - started
        text, peak_kib = done.stdout.rsplit(maxsplit=1)
        report = json.loads(text)
        written = sum(path.stat().st_size for path in target.parent.iterdir())
        same = run(source) == run(target)
    print("| bytes before | bytes written | peak MiB | seconds | same result in ONNX Runtime |\n|---|---|---|---|---|")
    print(f"| {report['bytes_before']:,} | {written:,} | {int(peak_kib) / 1024:.0f} | {seconds:.1f} | {same} |")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
