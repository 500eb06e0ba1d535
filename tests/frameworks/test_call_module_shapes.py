"""Shape-polymorphic exports from the installed JAX: xjit's verdicts and result shapes against TensorFlow's."""

import json
import random
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from jax import export, lax
from jax.experimental import jax2tf

XJIT = Path(__file__).parents[2] / "build/tools/xjit"
WIDTH, HEADS, MAX_LENGTH = 8, 2, 6


def check(path, *options):
    command = [XJIT, "check", path, "--target", tf.__version__, "--json", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 2, done.stderr
    return json.loads(done.stdout)


def transformer(tokens, mask):
    """A causal decoder with learned positions, which bound the length."""
    weights = np.random.default_rng(0).normal(size=(8, WIDTH, WIDTH)).astype("float32")
    batch, length = tokens.shape
    x = jnp.take(weights[0], tokens.astype(jnp.int32), axis=0) + jnp.asarray(weights[1, :MAX_LENGTH])[:length]
    allowed = jnp.tril(jnp.ones((length, length), bool)) & (mask[:, None, None, :] > 0)
    for _ in range(2):
        q, k, v = ((jax.nn.standardize(x) @ w).reshape(batch, length, HEADS, -1) for w in weights[2:5])
        attention = jax.nn.softmax(jnp.where(allowed, jnp.einsum("bqhd,bkhd->bhqk", q, k), -1e9))
        x += jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape) @ weights[5]
        x += jax.nn.gelu(jax.nn.standardize(x) @ weights[6], approximate=False) @ weights[7]
    return x @ weights[0].T, x[:, -1].argmax(-1)


def convolve_and_pool(x):
    y = lax.conv_general_dilated(x, jnp.ones((3, 2, 4)), (2,), "SAME", dimension_numbers=("NWC", "WIO", "NWC"))
    z = lax.conv_general_dilated(x, jnp.ones((2, 2, 3)), (1,), "VALID", None, (2,), ("NWC", "WIO", "NWC"))
    return y, z, lax.reduce_window(y, -jnp.inf, lax.max, (1, 2, 1), (1, 2, 1), "VALID")


def loops(x):
    total, running = lax.scan(lambda carry, row: (carry + row, carry), jnp.zeros(x.shape[1]), x)
    row = lax.dynamic_slice_in_dim(x, total.argmax(), 1)
    return total, row, lax.cond(x.sum() > 0, lambda y: y.T, lambda y: -y.T, running)


def nested(x):
    pairs = jax.jit(lambda y: y.reshape(-1, 2))
    inner = export.export(pairs)(jax.ShapeDtypeStruct(export.symbolic_shape("2*n"), "float32"))
    return inner.call(jnp.concatenate([x, x]))


# A name maps to a function, the shapes of its inputs, and constraints.
MODELS = {
    "transformer": (transformer, ["b, t", "b, t"], [f"t <= {MAX_LENGTH}"]),
    "matmul": (jnp.matmul, ["m, k", "k, n"], []),
    "patches": (lambda x: x.reshape(x.shape[0], -1, 3).sum(-1), ["b, 3*k"], []),
    "cache": (lambda q, k: jnp.concatenate([k[:, q.shape[1] :], q, q], 1), ["b, s", "b, t"], ["t >= s"]),
    "halves": (lambda x, y: (x[::2], jnp.pad(y, (1, x.size % 3))), ["n", "floordiv(n, 2)"], []),
    "product": (lambda x, y: x.ravel() + y, ["a, b", "a*b"], []),
    "convolution": (convolve_and_pool, ["1, w, 2"], ["w >= 3"]),
    "loops": (loops, ["t, t"], []),
    "order": (lambda x: (*lax.top_k(x, x.shape[1] - 1), jnp.cumsum(jnp.sort(x), 0)), ["2, n + 1"], ["n <= 5"]),
    "nested": (nested, ["b"], ["b >= 2"]),
}
INPUTS_FOR_EACH_MODEL = 100


def save(folder, function, signature, gradients=False, **variables):
    model = tf.Module()
    model.kept = variables
    model.f = tf.function(function, input_signature=signature, autograph=False)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=gradients)
    tf.saved_model.save(model, str(folder), signatures=model.f, options=options)
    return model.f


def random_shapes(specs, choose):
    """Half are as the specs say, though a constraint may still refuse them. In the rest, one size is changed."""
    names = {name: choose.randint(1, 4 if len(specs) > 1 else 7) for name in "abkmnstw"}
    shapes = [list(eval(f"({spec},)", {"floordiv": lambda a, b: a // b}, names)) for spec in specs]
    if choose.random() < 0.5:
        shape = choose.choice(shapes)
        shape[choose.randrange(len(shape))] = choose.randint(0, 9)
    return shapes


@pytest.mark.parametrize("name", MODELS)
def test_random_inputs_get_the_verdict_and_the_shapes_of_tensorflow(name, tmp_path):
    function, specs, constraints = MODELS[name]
    scope = export.SymbolicScope(constraints)
    avals = [jax.ShapeDtypeStruct(export.symbolic_shape(spec, scope=scope), "float32") for spec in specs]
    (tmp_path / "export").write_bytes(export.export(jax.jit(function))(*avals).serialize())
    converted = jax2tf.convert(
        function, polymorphic_shapes=specs, polymorphic_constraints=constraints, with_gradient=False
    )
    signature = [tf.TensorSpec([size if isinstance(size, int) else None for size in aval.shape]) for aval in avals]
    run = save(tmp_path / "saved", converted, signature)

    choose, verdicts = random.Random(name), set()
    for shapes in [random_shapes(specs, choose) for _ in range(INPUTS_FOR_EACH_MODEL)]:
        try:
            results = tf.nest.flatten(run(*[np.zeros(shape, "float32") for shape in shapes]))
            expected = ("accepted", [f"{one.dtype.name}[{','.join(map(str, one.shape))}]" for one in results])
        except (tf.errors.InvalidArgumentError, TypeError):  # The second is the signature's refusal.
            expected = "rejected", None
        verdicts.add(expected[0])
        for file in ("export", "saved"):
            report = check(tmp_path / file, *[f"--input=float32{shape}" for shape in shapes])
            assert (report["verdict"], report["results"][0].get("outputs")) == expected, (file, shapes, report)
    assert verdicts == {"accepted", "rejected"}


@pytest.mark.parametrize("dtype", ["uint8", "int32"])
@pytest.mark.parametrize("spec", ["b, 4", "3, 4"])
@pytest.mark.parametrize("widens", [False, True])
def test_a_bitcast_is_accepted_exactly_if_it_runs(dtype, spec, widens, tmp_path):
    source, target = (dtype, "float32") if widens else ("float32", dtype)
    cast = jax2tf.convert(lambda x: lax.bitcast_convert_type(x, target), polymorphic_shapes=[spec], with_gradient=False)
    run = save(tmp_path, cast, [tf.TensorSpec((None if "b" in spec else 3, 4), source)])
    try:
        run(np.zeros((3, 4), source))
        expected = "accepted"
    except tf.errors.InvalidArgumentError:
        expected = "rejected"
    assert check(tmp_path, f"--input={source}[3,4]")["verdict"] == expected


def test_the_requirements_are_read_from_what_jax_writes(tmp_path):
    aval = jax.ShapeDtypeStruct(export.symbolic_shape("b, t", constraints=["t <= 128"]), "float32")
    (tmp_path / "export").write_bytes(export.export(jax.jit(jnp.sin))(aval).serialize())
    result = check(tmp_path / "export")["results"][0]
    assert result["requirements"] == ["args[0].shape = (b, t)", "b >= 1", "t >= 1", "t <= 128"]


def test_inputs_are_followed_from_the_signature_past_variables_and_preprocessing(tmp_path):
    weights = {"w": tf.Variable(tf.ones((8, 4))), "b": tf.Variable(tf.ones(4))}
    dense = jax2tf.convert(lambda p, x, s: (x @ p["w"] + p["b"]) * s, polymorphic_shapes=[None, "b, 8", "b, 1"])
    pairs = jax2tf.convert(lambda x: x.reshape(-1, 8), polymorphic_shapes=["2*h, 4"])
    signature = [tf.TensorSpec((None, 8), tf.uint8, name="x"), tf.TensorSpec((None, 1), name="scale")]
    save(tmp_path, lambda x, s: pairs(dense(weights, tf.cast(x, tf.float32) / 255, s)), signature, True, **weights)

    def outputs(*inputs):
        report = check(tmp_path, *[f"--input={one}" for one in inputs])
        return [result.get("outputs") for result in report["results"]]

    assert outputs("uint8[6,8]", "float32[6,1]") == [["float32[6,4]"], ["float32[3,8]"]]
    assert outputs("scale=float32[6,1]", "x=uint8[6,8]") == [["float32[6,4]"], ["float32[3,8]"]]
    assert outputs("uint8[5,8]", "float32[5,1]") == [["float32[5,4]"], None]


def test_a_fault_in_a_gradient_counts_only_if_asked(tmp_path):
    @jax.custom_vjp
    def double(x):
        return 2 * x

    double.defvjp(lambda x: (2 * x, None), lambda _, g: (jnp.linalg.cholesky(g),))  # TensorFlow has no LAPACK.
    aval = jax.ShapeDtypeStruct((3, 3), "float32")
    (tmp_path / "export").write_bytes(export.export(jax.jit(double))(aval).serialize(vjp_order=1))
    save(tmp_path / "saved", jax2tf.convert(double), [tf.TensorSpec((3, 3))], gradients=True)
    for file in ("export", "saved"):
        report = check(tmp_path / file)
        assert (report["verdict"], report["not_served"][0]["verdict"]) == ("accepted", "rejected")
        assert check(tmp_path / file, "--all-calls")["verdict"] == "rejected"
