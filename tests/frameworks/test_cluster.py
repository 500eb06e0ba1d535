"""What `xjit encapsulate` clusters by itself runs through XLA in TensorFlow, and gives the same results."""

import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.tsl.profiler.protobuf import xplane_pb2
from test_encapsulate import command, run

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench/graph"))
import served_models  # noqa: E402

v1 = tf.compat.v1


def assert_close(actual, expected):
    for a, b in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        a, b = np.asarray(a), np.asarray(b)
        if b.dtype == object:
            assert a.tolist() == b.tolist()
        else:
            np.testing.assert_allclose(a, b, rtol=0, atol=1e-4, strict=True)


def profiled(call, folder):
    """The result, and how many of XLA's executables the profiler saw run."""
    with tf.profiler.experimental.Profile(str(folder)):
        result = call()
    [trace] = folder.rglob("*.xplane.pb")
    planes = xplane_pb2.XSpace.FromString(trace.read_bytes()).planes
    names = [p.event_metadata[event.metadata_id].name for p in planes for line in p.lines for event in line.events]
    return result, sum(name.startswith("CpuExecutable::Execute") for name in names)


@pytest.mark.parametrize("build", served_models.MODELS)
def test_a_real_model_serves_through_its_launches(build, tmp_path):
    feeds = served_models.save(build, tmp_path / "in")
    report = command(tmp_path / "in", tmp_path / "out", "--auto")
    assert 1 <= len(report["launches"]) <= 8
    before, after = (tf.saved_model.load(str(tmp_path / name)) for name in ("in", "out"))
    larger = {name: tf.concat([value, value[:1]], 0) for name, value in feeds.items()}
    for step, inputs in enumerate([feeds, feeds, larger]):
        expected = before.signatures["serving_default"](**inputs)
        actual, launches = profiled(
            lambda inputs=inputs: after.signatures["serving_default"](**inputs), tmp_path / str(step)
        )
        assert launches >= len(report["launches"])
        assert_close(actual, expected)
        assert_close(list(after.state), list(before.state))
    assert not command(tmp_path / "out", tmp_path / "again", "--auto")["launches"]


@pytest.mark.parametrize("name", ["mobilenet_v2", "transformer"])
def test_no_more_clusters_than_tensorflow_and_nearly_all_of_its_nodes(name, tmp_path):
    path = ROOT.parent / f"shared/cluster/data/{name}.marked.pb"
    if not path.exists():
        pytest.skip(f"{path} is missing")
    graph = v1.GraphDef.FromString(path.read_bytes())
    marks = [node.attr["_XlaCluster"].s for node in graph.node if "_XlaCluster" in node.attr]
    for node in graph.node:
        node.attr.pop("_XlaCluster", None)
    (tmp_path / "in.pb").write_bytes(graph.SerializeToString())
    launches = command(tmp_path / "in.pb", tmp_path / "out.pb", "--auto")["launches"]
    assert len(launches) <= len(set(marks))
    assert sum(launch["members"] for launch in launches) >= 0.95 * len(marks)


def chain(x):
    return tf.sin(tf.cos(tf.sin(tf.cos(x))))


def rewritten(function, tmp_path, *options):
    """Saves it, and gives the report and the function as it loads afterwards."""
    module = tf.Module()
    module.f = tf.function(function, [tf.TensorSpec([4])], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "in"))
    report = command(tmp_path / "in", tmp_path / "out", *options)
    return report, tf.saved_model.load(str(tmp_path / "out")).f


X = tf.constant([1.0, -2.0, 3.0, 0.5])


def in_jit_scope(x):
    x = chain(x)
    with tf.xla.experimental.jit_scope():
        x = tf.function(chain)(x * x) - x
    return chain(x)


def marked(x):
    with v1.get_default_graph()._attr_scope({"_XlaCluster": v1.AttrValue(s=b"c")}):
        return tf.exp(x) + x


def in_xla_compile(x):
    return tf.xla.experimental.compile(chain, [x])[0] + 1


@pytest.mark.parametrize("function", [in_jit_scope, marked, in_xla_compile])
def test_scopes_and_marks_count_in_function_bodies(function, tmp_path):
    report, loaded = rewritten(function, tmp_path)
    result, launches = profiled(lambda: loaded(X), tmp_path)
    assert len(report["launches"]) == launches == 1
    assert_close(result, tf.function(function, autograph=False)(X))


def test_a_function_that_is_compiled_already_is_named_and_left_alone(tmp_path):
    compiled = tf.function(lambda x: chain(tf.function(chain)(x)), jit_compile=True, autograph=False)
    report, loaded = rewritten(compiled, tmp_path, "--auto")
    assert (report["launches"], len(report["jit_compiled"]) > 0) == ([], True)
    assert_close(loaded(X), chain(chain(X)))


def test_seeded_draws_and_checks_keep_their_meaning(tmp_path):
    def function(x):
        noise = tf.random.stateless_normal([4], [1, 2])
        with tf.control_dependencies([tf.debugging.assert_less(x, 4.0)]):
            return chain(tf.debugging.check_numerics(chain(tf.math.log(x + 3)), "log") + noise)

    report, loaded = rewritten(function, tmp_path, "--auto")
    assert report["launches"]
    assert_close(loaded(X), function(X))
    for wrong in (X + 10, X - 10):
        with pytest.raises(tf.errors.InvalidArgumentError):
            loaded(wrong)


def auto(graph, tmp_path, *options):
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    report = command(tmp_path / "in.pb", tmp_path / "out.pb", *options)
    return v1.GraphDef.FromString((tmp_path / "out.pb").read_bytes()), report


def test_fetching_a_prediction_neither_trains_nor_needs_labels(tmp_path):
    with tf.Graph().as_default() as graph:
        x, labels = v1.placeholder(tf.float32, [4], "x"), v1.placeholder(tf.float32, [4], "labels")
        weight = v1.get_variable("w", initializer=[1.0, 2, 3, 4], use_resource=True)
        y = tf.identity(chain(x * weight), "y")
        v1.train.GradientDescentOptimizer(0.5).minimize(tf.reduce_sum(tf.square(y - labels)), name="train")
    after, _ = auto(graph, tmp_path, "--auto", "--keep=y", "--keep=train", "--keep=w/Assign")
    feed = {"x:0": [1, 2, 3, 4]}
    for fetch, feeds, count in (("y:0", [feed] * 2, 1), (["y:0", "train"], [feed | {"labels:0": [0] * 4}] * 3, 2)):
        (expected, _), (actual, launches) = (run(g, fetch, feeds, ["w/Assign"]) for g in (graph.as_graph_def(), after))
        assert len(launches) == count
        assert_close([tf.nest.flatten(step)[0] for step in actual], [tf.nest.flatten(step)[0] for step in expected])


@pytest.mark.parametrize("options", [(), ("--auto",)])
def test_the_loops_and_branches_of_version_1(options, tmp_path):
    """Whole in one launch if they are marked, and otherwise with launches inside."""

    def function(x):
        x = tf.cond(x[0] > 0, lambda: chain(x), lambda: chain(-x) + 1)
        return tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, chain(h) + x), (0, x))[1]

    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            x = v1.placeholder(tf.float32, [4], "x")
            tf.identity(function(x) if options else tf.xla.experimental.compile(function, [x])[0], "y")
    finally:
        v1.enable_control_flow_v2()
    after, report = auto(graph, tmp_path, *options)
    actual, launches = run(after, "y:0", [{"x:0": X.numpy()}, {"x:0": -X.numpy()}])
    assert len(report["launches"]) == len(launches) == (3 if options else 1)
    assert_close(actual, [function(X), function(-X)])
