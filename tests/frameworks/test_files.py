"""The files that `xjit dedup` writes load in onnx, ONNX Runtime and TensorFlow, and give the input's results."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from google.protobuf import text_format
from onnx import TensorProto, helper, numpy_helper
from tensorflow.core.protobuf import saved_model_pb2

XJIT = Path(__file__).resolve().parents[2] / "build/tools/xjit"
LEVELS = onnxruntime.GraphOptimizationLevel
SIZE = 64
X = np.random.default_rng(0).normal(size=(1, SIZE)).astype(np.float32)
v1 = tf.compat.v1


def dedup(source, target, *options):
    done = subprocess.run([XJIT, "dedup", source, "-o", target, "--json", *options], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def weight(seed):
    return np.random.default_rng(seed).normal(size=(SIZE, SIZE)).astype(np.float32)


def value(name, shape=(1, SIZE)):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def save_onnx(path, nodes, weights, inputs=(), **options):
    tensors = [w if isinstance(w, TensorProto) else numpy_helper.from_array(w, name) for name, w in weights.items()]
    graph = helper.make_graph(nodes, "g", [value("h0"), *inputs], [value(nodes[-1].output[0])], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, **({"location": "w.bin"} | options))
    return path


def save_layers(path, seeds=(1, 2, 1, 3, 2), **options):
    nodes = [helper.make_node("MatMul", [f"h{i}", f"w{i}"], [f"h{i + 1}"]) for i in range(len(seeds))]
    return save_onnx(path, nodes, {f"w{i}": weight(seed) for i, seed in enumerate(seeds)}, **options)


def run_onnx(path, **feeds):
    results = []
    for level in (LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = level, 1
        results.append(onnxruntime.InferenceSession(path, options).run(None, {"h0": X, **feeds})[0].tobytes())
    return results


def assert_loads(path, results):
    assert run_onnx(path) == results
    onnx.checker.check_model(path, full_check=True)
    assert run_onnx(onnx.load(path).SerializeToString()) == results


def data_size(report, folder):
    return sum((folder / name).stat().st_size for name in report["data_files"])


@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize("target", ["out/m.onnx", "in/small.onnx", "in/m.onnx"])
def test_repeated_external_weights_are_written_once(one_file, target, tmp_path):
    source, target = save_layers(tmp_path / "in/m.onnx", all_tensors_to_one_file=one_file), tmp_path / target
    sibling, results = shutil.copy(source, tmp_path / "in/sibling.onnx"), run_onnx(source)
    for _ in range(2):
        report = dedup(source, target)
        assert (report["initializers_after"], data_size(report, target.parent)) == (3, 3 * weight(0).nbytes)
        assert_loads(target, results)
        assert_loads(sibling, results)


def test_a_hugging_face_cache_is_an_input(tmp_path):
    results = run_onnx(save_layers(tmp_path / "blobs/m.onnx"))
    (tmp_path / "snapshots/r1").mkdir(parents=True)
    for name in ("m.onnx", "w.bin"):
        (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / f"of-{name}")
        (tmp_path / "snapshots/r1" / name).symlink_to(f"../../blobs/of-{name}")
    source = tmp_path / "snapshots/r1/m.onnx"
    for target in (tmp_path / "out/m.onnx", source):
        dedup(source, target)
        assert_loads(target, results)


def test_weights_that_share_bytes_can_still_be_fed_apart(tmp_path):
    source = save_layers(tmp_path / "in/m.onnx", (1, 1, 1), inputs=[value(f"w{i}", (SIZE, SIZE)) for i in (0, 2)])
    report = dedup(source, tmp_path / "m.onnx")
    assert (report["initializers_after"], data_size(report, tmp_path)) == (3, weight(0).nbytes)
    assert_loads(tmp_path / "m.onnx", run_onnx(source))
    assert run_onnx(tmp_path / "m.onnx", w0=weight(5)) == run_onnx(source, w0=weight(5)) != run_onnx(source)


def test_quantized_weights_that_share_bytes_are_fused_as_before(tmp_path):
    random, nodes, weights = np.random.default_rng(1), [], {}
    codes, scales = random.bytes(SIZE * SIZE // 2), random.uniform(0.1, 1, (2, SIZE)).astype(np.float32)
    for i in range(2):
        weights[f"q{i}"] = helper.make_tensor(f"q{i}", TensorProto.INT4, (SIZE, SIZE), codes, raw=True)
        weights[f"s{i}"] = scales
        nodes.append(helper.make_node("DequantizeLinear", [f"q{i}", f"s{i}"], [f"w{i}"], axis=0, block_size=SIZE // 2))
        nodes.append(helper.make_node("MatMul", [f"h{i}", f"w{i}"], [f"h{i + 1}"]))
    source = save_onnx(tmp_path / "in/m.onnx", nodes, weights)
    report = dedup(source, tmp_path / "m.onnx", *(f"--keep={name}" for name in weights))
    assert data_size(report, tmp_path) == len(codes) + scales.nbytes
    assert_loads(tmp_path / "m.onnx", run_onnx(source))


def test_constant_nodes_with_external_values_merge(tmp_path):
    nodes = []
    for i in range(2):
        nodes.append(helper.make_node("Constant", [], [f"w{i}"], value=numpy_helper.from_array(weight(1))))
        nodes.append(helper.make_node("MatMul", [f"h{i}", f"w{i}"], [f"h{i + 1}"]))
    source = save_onnx(tmp_path / "in/m.onnx", nodes, {}, convert_attribute=True)
    assert dedup(source, tmp_path / "m.onnx")["merged_by_op"] == {"Constant": 1}
    assert_loads(tmp_path / "m.onnx", run_onnx(source))


def test_weights_that_onnx_runtime_prepacked_stay_valid(tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = LEVELS.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(source := tmp_path / "in/packed.onnx")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "packed.bin")
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    onnxruntime.InferenceSession(save_layers(tmp_path / "in/m.onnx"), options)
    assert b"prepacked" in source.read_bytes()
    dedup(source, tmp_path / "m.onnx")
    assert run_onnx(tmp_path / "m.onnx") == run_onnx(source)


def parse_text(folder):
    return text_format.Parse((folder / "saved_model.pbtxt").read_text(), saved_model_pb2.SavedModel())


def serve(folder):
    model = tf.saved_model.load(folder)
    results = model.signatures["serving_default"](x=tf.ones(2))
    return {name: np.asarray(result).tolist() for name, result in results.items() if name != "ragged"}


def test_a_text_saved_model_with_an_asset_and_a_ragged_output(tmp_path):
    (tmp_path / "words.txt").write_text("words")
    with tf.Graph().as_default(), v1.Session() as session:
        x, w = v1.placeholder(tf.float32, [2], "x"), v1.get_variable("w", initializer=[1.0, 2.0])
        y, asset = -x * w + -x * w, tf.constant(str(tmp_path / "words.txt"))
        outputs = {"y": y, "words": tf.io.read_file(asset), "ragged": tf.RaggedTensor.from_row_lengths(y, [1, 1])}
        infos = {name: v1.saved_model.build_tensor_info(tensor) for name, tensor in outputs.items()}
        signature = v1.saved_model.build_signature_def({"x": v1.saved_model.build_tensor_info(x)}, infos, "m")
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(tmp_path / "in"))
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature}, [asset])
        builder.save(as_text=True)
    assert dedup(tmp_path / "in", tmp_path / "out")["merged"] > 0
    shutil.rmtree(tmp_path / "in")
    assert (tmp_path / "out/assets/words.txt").read_text() == "words"
    assert 'filename: "words.txt"' in text_format.MessageToString(parse_text(tmp_path / "out"))
    assert serve(tmp_path / "out") == {"y": [-2, -4], "words": b"words"}


@pytest.mark.parametrize("text", [False, True])
def test_a_saved_model_of_objects_loads_wherever_it_is_written(text, tmp_path):
    module, source = tf.Module(), tmp_path / "in"
    module.v = tf.Variable(2.0)
    module.f = tf.function(lambda x: {"y": -x * module.v + -x}, input_signature=[tf.TensorSpec([2], name="x")])
    tf.saved_model.save(module, source, {"serving_default": module.f})
    objects = saved_model_pb2.SavedModel.FromString((source / "saved_model.pb").read_bytes())
    if text:
        (source / "saved_model.pbtxt").write_text(text_format.MessageToString(objects))
        (source / "saved_model.pb").unlink()
    for target in ("out", "out", "binary/saved_model.pb", "text/saved_model.pbtxt", "in"):
        dedup(source, tmp_path / target)
        folder = tmp_path / target.split("/")[0]
        assert serve(folder) == {"y": [-3, -3]}
        assert not (folder / "fingerprint.pb").exists()
    written = parse_text(tmp_path / "text")
    assert written.meta_graphs[0].object_graph_def == objects.meta_graphs[0].object_graph_def


def test_a_checkpoint_is_refused_as_what_it_is(tmp_path):
    with tf.Graph().as_default():
        v1.get_variable("w", initializer=3.0)
        for name in ("model.meta", "text.pbtxt"):
            v1.train.Saver().export_meta_graph(str(tmp_path / name), as_text=name != "model.meta")
            done = subprocess.run([XJIT, "dedup", tmp_path / name], capture_output=True, text=True)
            assert (done.returncode, "it is a checkpoint's MetaGraphDef" in done.stderr) == (2, True)
