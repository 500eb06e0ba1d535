"""What the graph adapters assume of TensorFlow and ONNX holds for the installed ones."""

import contextlib
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import FieldDescriptor
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import op_def_registry
from tensorflow.python.grappler import tf_optimizer

ROOT = Path(__file__).resolve().parents[2]


def wire_form(field):
    if field.type in (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_MESSAGE):
        return FieldDescriptor.TYPE_BYTES
    return FieldDescriptor.TYPE_INT32 if field.type == FieldDescriptor.TYPE_ENUM else field.type


@pytest.mark.parametrize(
    ("schema", "root", "message"),
    [
        ("tensorflow_saved_model", "tf.SavedModel", saved_model_pb2.SavedModel),
        ("onnx_model", "onnx.ModelProto", onnx.ModelProto),
    ],
)
def test_each_field_of_the_schemas_is_the_frameworks(schema, root, message, tmp_path):
    protoc = ["protoc", "--include_imports", "-o", tmp_path / "set", f"{schema}.proto"]
    subprocess.run(protoc, cwd=ROOT / "tools/schema", check=True)
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file:
        pool.Add(file)
    waiting, seen = [(pool.FindMessageTypeByName(f"xjit.schema.{root}"), message.DESCRIPTOR)], set()
    while waiting:
        ours, theirs = waiting.pop()
        if (ours, theirs) in seen:
            continue
        seen.add((ours, theirs))
        for field in ours.fields:
            real = theirs.fields_by_number[field.number]
            assert (field.name, wire_form(field), field.is_repeated) == (real.name, wire_form(real), real.is_repeated)
            if field.enum_type:
                assert {(v.name, v.number) for v in field.enum_type.values} == {
                    (v.name, v.number) for v in real.enum_type.values
                }
            if field.message_type:
                waiting.append((field.message_type, real.message_type))
    assert len(seen) > 10


def fresh_ops():
    table = (ROOT / "include/xjit/interop/tensorflow/op_table.inc").read_text()
    return [name for name in re.findall(r'{"(\w+)", [^"]*kFresh', table) if hasattr(tf.raw_ops, name)]


def returns_an_input(name):
    """Tries the op on single rows, where a kernel is most tempted to. None if it accepts no such input."""
    op, found = op_def_registry.get(name), None
    attributes = {attr.name: 1 for attr in op.attr if attr.name in ("num", "num_split")}
    for shape in ([], [1], [16], [1, 1], [1, 16], [1, 1, 1, 16]):
        inputs = {}
        for arg in op.input_arg:
            allowed = next((a.allowed_values.list.type for a in op.attr if a.name == arg.type_attr), [arg.type])
            dtype = tf.float32 if not allowed or tf.float32.as_datatype_enum in allowed else tf.as_dtype(allowed[0])
            if not (dtype.is_floating or dtype.is_integer or dtype.is_bool):
                return None
            tensor = (
                tf.zeros([], dtype) if "axis" in arg.name else tf.constant(np.full(shape, dtype.is_floating), dtype)
            )
            inputs[arg.name] = [tensor] * (1 + name.startswith("Concat")) if arg.number_attr else tensor
        try:
            outputs = getattr(tf.raw_ops, name)(**inputs, **attributes)
        except (tf.errors.OpError, TypeError, ValueError):
            continue
        pairs = [(a, b) for a in tf.nest.flatten(inputs) for b in tf.nest.flatten(outputs)]
        found = found or any(np.shares_memory(memoryview(a), memoryview(b)) for a, b in pairs)
    return found


def test_an_op_listed_as_fresh_does_not_return_its_input():
    assert [returns_an_input(name) for name in ("Pack", "Unpack", "Squeeze")] == [True] * 3
    verdicts = {name: returns_an_input(name) for name in fresh_ops()}
    assert [name for name, shares in verdicts.items() if shares] == []
    assert list(verdicts.values()).count(False) > 70


def tempting_calls(name):
    """Calls of the op on one input, with constants that may be neutral, and on its own result."""
    op, function = op_def_registry.get(name), getattr(tf.raw_ops, name)
    typed = next((attr.allowed_values.list.type for attr in op.attr if attr.name == "T"), [tf.bool.as_datatype_enum])
    for dtype in (tf.float32, tf.int32, tf.bool):
        if typed and dtype.as_datatype_enum not in typed:
            continue
        x = tf.ensure_shape(tf.compat.v1.placeholder(dtype), [2, 2])  # Grappler distrusts a placeholder's shape.
        others = [tf.constant(np.full(shape, n), dtype) for n in (0, 1) for shape in ([2], [2, 2])]
        others += [tf.constant(np.eye(2), dtype), x]
        names = [arg.name for arg in op.input_arg]
        if len(names) == 1:
            operands = [[x]]
        else:
            operands = [pair for other in others for pair in ([x, other], [other, x])] if len(names) == 2 else []
        for tensors in operands:
            with contextlib.suppress(TypeError, ValueError, NotImplementedError):
                once = tf.nest.flatten(function(**dict(zip(names, tensors, strict=True))))[0]
                yield once
                if len(names) == 1:
                    yield tf.nest.flatten(function(**{names[0]: tf.nest.flatten(function(**{names[0]: x}))[0]}))[0]


def simplified_away(names):
    """The ops of which Grappler turns some call into a view of its input."""
    with tf.Graph().as_default() as graph:
        results = {tf.identity(call).op.name: name for name in names for call in tempting_calls(name)}
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.collection_def["train_op"].node_list.value.extend(results)
    nodes = {node.name: node for node in tf_optimizer.OptimizeGraph(tf.compat.v1.ConfigProto(), meta_graph).node}

    def source(node):
        while node.op in ("Identity", "Snapshot", "Reshape", "BroadcastTo", "EnsureShape"):
            node = nodes[node.input[0].split(":")[0]]
        return node

    assert len(results) > 3 * len(names) // 2
    return {name for result, name in results.items() if source(nodes[result]).op == "Placeholder"}


def test_grappler_simplifies_no_fresh_op_into_its_input():
    dropped = {"AddV2", "BiasAdd", "Mul", "RealDiv", "Pow", "Neg", "LogicalNot", "LogicalAnd"}
    assert simplified_away(fresh_ops() + sorted(dropped)) == dropped
