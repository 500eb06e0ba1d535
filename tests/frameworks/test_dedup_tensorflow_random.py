"""Random TensorFlow graphs give the same results after `xjit dedup`, with default options and with optimization off.

XJIT_SEEDS=1000 tries that many graphs instead of a few dozen, and XJIT names another build of the command.
"""

import contextlib
import json
import os
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

XJIT = os.environ.get("XJIT", Path(__file__).resolve().parents[2] / "build/tools/xjit")
SEEDS = int(os.environ.get("XJIT_SEEDS", "40"))
FEEDS = {"x:0": [[1, -2], [3, 4]], "y:0": [[2, 1], [-5, 4]]}
v1, raw = tf.compat.v1, tf.raw_ops


def dedup(graph_def, folder):
    (folder / "in.pb").write_bytes(graph_def.SerializeToString())
    command = [XJIT, "dedup", folder / "in.pb", "-o", folder / "out.pb", "--json"]
    assert json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["merged"] > 0
    return v1.GraphDef.FromString((folder / "out.pb").read_bytes())


@contextlib.contextmanager
def dataflow_control_flow():
    v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def call(function, *arguments):
    return tf.function(lambda *inner: function(*inner), autograph=False)(*arguments)


def through_variable(tensor):
    handle = raw.VarHandleOp(dtype=tensor.dtype, shape=tensor.shape, shared_name=tensor.graph.unique_name("variable"))
    with tf.control_dependencies([raw.AssignVariableOp(resource=handle, value=tensor)]):
        return raw.ReadVariableOp(resource=handle, dtype=tensor.dtype)


def through_floats(tensor):
    """Ops that Grappler fuses, on numbers that no fusion rounds."""
    return tf.cast(tf.square(tf.floor(tf.abs(tf.cast(tensor % 16, tf.float32)))), tf.int32)


# Each may return its argument's buffer, at least once TensorFlow has simplified it.
VIEWS = [
    lambda t: t,
    tf.identity,
    lambda t: t + 0,
    lambda t: t * 1,
    lambda t: tf.negative(tf.negative(t)),
    lambda t: tf.reshape(t, [-1, 2]),
    lambda t: raw.Split(axis=0, value=t, num_split=1)[0],
    lambda t: raw.BiasAdd(value=t, bias=[0, 0]),
    lambda t: tf.concat([t, tf.zeros([0, 2], t.dtype)], 0),
    lambda t: call(lambda u: raw.BiasAdd(value=u, bias=[0, 0]), t),
    through_variable,
]
# Each allocates its result.
BUFFERS = [
    lambda t: tf.fill([2, 2], t[0, 0]),
    lambda t: tf.matmul(t, t),
    tf.square,
    lambda t: tf.abs(tf.cast(t % 16, tf.float32)),
    lambda t: tf.square(tf.floor(tf.cast(t % 16, tf.float32))),
    lambda t: call(tf.square, t),
]


class Program:
    """Builds 2 x 2 matrices of integers, each in several spellings. No result depends on the order of execution."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shape = self.random.choice([[2, 2], [2, 2], [None, 2]])
        self.values = [[v1.placeholder(tf.int32, self.shape, name)] for name in "xy"]  # Lists of equal tensors.
        self.constants = []
        self.results = [tf.constant(7) + tf.constant(7)]  # So that something always merges.
        pure = [self.constant, self.commutative, self.commutative, self.unary, self.einsum, self.function]
        pure += [self.conditional, self.loop, self.narrowed]
        effects = [self.variable, self.draw, *self.random.choice([[], [self.pool], [self.write] * 4, [self.write] * 4])]
        self.commutative()
        for _ in range(5):
            self.random.choice(pure)()
        for _ in range(2):
            self.random.choice(effects)()
        self.results += [tensor for twins in self.values[2:] for tensor in twins]
        self.fetches = [tf.identity(tensor, name="result").name for tensor in self.results]

    def twins(self, build, arity):
        """Builds one expression twice, from different spellings of the same arguments."""
        arguments = [self.random.sample(self.random.choice(self.values[-4:]) * 2, 2) for _ in range(arity)]
        return [build(*spellings) for spellings in zip(*arguments, strict=True)]

    def pair(self):
        return self.random.choice(self.values[2:])

    def constant(self):
        number = self.random.randrange(3)
        twins = [tf.constant(number, shape=[2, 2]), tf.constant(np.full([2, 2], number, np.int32))]
        self.constants += [tensor.name for tensor in twins]
        base = self.random.choice(self.values)
        self.values.append([self.random.choice(base) - tensor for tensor in twins])

    def commutative(self):
        op = self.random.choice([tf.maximum, tf.maximum, tf.minimum, tf.add, tf.multiply])
        a, b = self.random.sample(self.values, 2)
        self.values.append([op(a[0], b[0]), op(b[-1], a[-1])])

    def unary(self):
        op = self.random.choice([tf.abs, tf.negative, tf.transpose, through_floats, *VIEWS[1:-1]])
        self.values.append(self.twins(op, 1))

    def einsum(self):
        equations = iter(["ij,jk->ik", "ca,ab->cb"])
        self.values.append(self.twins(lambda a, b: raw.Einsum(inputs=[a, b], equation=next(equations)), 2))

    def function(self):
        body = self.random.choice([lambda a, b: tf.maximum(a, b) - tf.maximum(b, a) * 3, lambda a, b: a])
        self.values.append(self.twins(lambda a, b: call(body, a, b), 2))

    def control_flow(self):
        return self.random.choice([dataflow_control_flow, contextlib.nullcontext])()

    def conditional(self):
        limit = self.random.randrange(5)
        with self.control_flow():
            self.values.append(self.twins(lambda a, b: tf.cond(a[0, 0] > limit, lambda: a + 1, lambda: b * 3), 2))

    def loop(self):
        def build(a, b):
            return tf.while_loop(lambda i, *_: i < 2, lambda i, p, q: (i + 1, p + q, p + q), (0, a, b), shapes)[2]

        shapes = (tf.TensorShape([]), tf.TensorShape([None, None]), tf.TensorShape([None, None]))
        with self.control_flow():
            self.values.append([tf.reshape(tensor, [-1, 2]) for tensor in self.twins(build, 2)])

    def narrowed(self):
        """One twin is declared to have a shape that holds only for other feeds, and is not fetched."""
        source = self.values[0][0]
        unfetched, fetched = tf.sign(source), tf.sign(source)
        if self.shape[0] is None:
            unfetched.set_shape([5, 2])
        tf.reduce_sum(unfetched)
        self.results.append(fetched)

    def variable(self):
        handle = raw.VarHandleOp(dtype=tf.int32, shape=None, shared_name=f"counter{len(self.results)}")
        step = raw.AssignVariableOp(resource=handle, value=self.pair()[0])
        for amount in self.pair():
            with tf.control_dependencies([step]):
                self.results.append(raw.ReadVariableOp(resource=handle, dtype=tf.int32))
            with tf.control_dependencies([self.results[-1]]):
                step = raw.AssignAddVariableOp(resource=handle, value=amount)

    def draw(self):
        first, second = (tf.random.uniform(tf.shape(tensor) * 4) for tensor in self.pair())
        self.results.append(tf.reduce_all(tf.equal(first, second)))

    def pool(self):
        def cuts(tensor):
            image = tf.tile(tf.reshape(tf.cast(tensor, tf.float32), [1, 4, 1, 1]), [1, 100, 1, 1])
            return raw.FractionalMaxPool(value=image, pooling_ratio=[1, 1.5, 1, 1])[1]

        inside = self.random.choice([cuts, lambda tensor: call(cuts, tensor)])
        first, second = map(inside, self.pair())
        self.results.append(tf.reduce_all(tf.equal(first, second)))

    def write(self):
        """Writes one of two equal buffers, and then reads or writes the other."""

        def add(tensor):
            return raw.InplaceAdd(x=tensor, i=[0], v=tf.constant([[self.random.randrange(1, 99)] * 2], tensor.dtype))

        buffer, view = self.random.choice(BUFFERS), self.random.choice(VIEWS)
        first, second = map(buffer, self.random.sample(self.pair(), 2))
        write = self.random.choice([add, add, lambda tensor: call(add, tensor)])
        written = write(view(first) if first.dtype == tf.int32 else first)
        if self.random.random() < 0.3:
            self.results.append(second.op.inputs[-1])  # A second reader prevents a fusion.
        other = add(second) if self.random.random() < 0.5 else second
        with tf.control_dependencies([written]):
            self.results.append(written * 1000 + other)


def run(graph_def, fetches, feeds, optimized):
    config = v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
    if not optimized:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        results = session.run(fetches, feeds)
        for name, result in zip(fetches, results, strict=True):  # Gradients and converters trust the static shape.
            session.graph.get_tensor_by_name(name).shape.assert_is_compatible_with(result.shape)
        return [result.tolist() for result in results]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_graph_gives_the_same_results(seed, tmp_path):
    with tf.Graph().as_default() as graph:
        program = Program(seed)
    before = graph.as_graph_def(add_shapes=seed % 4 != 0)
    after = dedup(before, tmp_path)

    expected = run(before, program.fetches, FEEDS, optimized=False)
    assert run(after, program.fetches, FEEDS, optimized=False) == expected
    # TensorFlow's optimizer gets some of these graphs wrong by itself, and then there is nothing to preserve.
    if run(after, program.fetches, FEEDS, optimized=True) != expected:
        assert run(before, program.fetches, FEEDS, optimized=True) != expected

    # A constant that still has its name can be fed as before.
    left = {f"{node.name}:0" for node in after.node}
    if fed := [name for name in program.constants if name in left]:
        feeds = FEEDS | {name: [[7, 8], [9, i]] for i, name in enumerate(fed)}
        assert run(after, program.fetches, feeds, False) == run(before, program.fetches, feeds, False)


def dataflow_program(seed, x):
    """A few conditionals and loops on scalars, from so few parts that many are equal."""
    choose = random.Random(seed).choice
    branches = [lambda t: t + 1, lambda t: t + 1, lambda t: t * 5, lambda t: t * 7]

    def conditional():
        operand = choose([lambda: x, lambda: tf.abs(x), lambda: values[-1]])()
        predicate = choose([lambda: x > 0, lambda: x > 0, lambda: positive])()
        return tf.cond(predicate, lambda: choose(branches[:2])(operand), lambda: choose(branches)(operand))

    def loop():
        body = choose([lambda i, a, b: (i + 1, a + b, a + b), lambda i, a, b: (i + 1, i + 1, b + 1)])
        return tf.add_n(tf.while_loop(lambda i, *_: i < 3, body, (0.0, x, choose(values)))[1:])

    positive, values = x > 1, [x + 2, x + 2]
    for _ in range(3):
        values.append(choose([conditional, conditional, conditional, loop])())
    return tf.add_n([value * (10.0**i) for i, value in enumerate(values)])


def run_in_lite(path):
    model = v1.lite.TFLiteConverter.from_frozen_graph(str(path), ["x"], ["result"]).convert()
    interpreter, results = tf.lite.Interpreter(model_content=model), []
    interpreter.allocate_tensors()
    for x in (2, -2):
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.float32(x))
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist())
    return results


@pytest.mark.parametrize("seed", range(SEEDS // 4))
def test_random_dataflow_control_flow_converts_to_tflite_as_before(seed, tmp_path):
    with tf.Graph().as_default() as graph, dataflow_control_flow():
        tf.identity(dataflow_program(seed, v1.placeholder(tf.float32, [], "x")), name="result")
    before = graph.as_graph_def()
    after = dedup(before, tmp_path)
    expected = [run(before, ["result:0"], {"x:0": x}, optimized=False)[0] for x in (2, -2)]
    assert [run(after, ["result:0"], {"x:0": x}, optimized=True)[0] for x in (2, -2)] == expected
    if run_in_lite(tmp_path / "out.pb") != expected:  # As above, TFLite gets some wrong by itself.
        assert run_in_lite(tmp_path / "in.pb") != expected
