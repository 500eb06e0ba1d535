"""Seeded random ONNX models that are full of twins and of near twins.

Every value is a float matrix of one shape, so any op can read any value. A step is a recipe: a kind, a seed and the
classes of its inputs. Running a recipe again, on any values of those classes, gives a twin.
"""

import itertools
import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

ROWS, WIDTH = 2, 32
OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1), helper.make_opsetid("local", 1)]
PLAIN = ["unary"] * 4 + ["binary"] * 3 + ["biased"] * 4 + ["product", "einsum", "contrib", "noise"]
NESTED = ["branch", "branch", "loop", "scan", "call", "call"]
# A model gets one of these, because each makes dedup keep so much that it would hide faults with the others.
RISKS = [None] * 4 + [
    "draws",
    "split",
    "pool",
    "norm",
    "zero",
    "shadow",
    "weight",
    "weight",
    "qdq",
    "divide",
    "integer",
]


def matrix(name, shape=(ROWS, WIDTH), dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


class Scope:
    """A graph or a function body that is being built."""

    def __init__(self, model, outer=None, classes=(), recipes=(), is_function=False):
        self.model, self.outer, self.is_function = model, outer, is_function
        self.depth = outer.depth + 1 if outer else int(is_function)
        self.classes, self.recipes = list(classes), list(recipes)
        self.names, self.nodes, self.initializers = {}, [], []
        self.local_names = itertools.count()
        self.context = None  # The input classes and the earlier recipes of the step that is running.

    def define(self, value_class, name):
        self.classes.append(value_class)
        self.names.setdefault(value_class, []).append(name)

    def visible(self, value_class):
        return self.names.get(value_class, []) + (self.outer.visible(value_class) if self.outer else [])

    def name(self):
        """Sibling subgraphs use the same names, as exporters' do."""
        return f"v{self.depth}_{next(self.local_names)}"

    def add(self, op, *inputs, outputs=(True,), **attributes):
        names = [self.name() if wanted else "" for wanted in outputs]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names[0] if len(names) == 1 else names

    def constant(self, rng, value):
        tensor = value if isinstance(value, TensorProto) else numpy_helper.from_array(np.asarray(value))
        if rng.random() < 0.3 or self.is_function:
            return self.add("Constant", value=tensor)
        tensor.name = self.name()
        self.initializers.append(tensor)
        return tensor.name

    def weights(self, rng, *shape):
        """One of two arrays, so that unrelated steps have equal weights too."""
        return self.constant(rng, np.random.default_rng(rng.randrange(2)).normal(0, 0.3, shape).astype(np.float32))

    def grow(self, rng, steps):
        kinds = PLAIN + NESTED * (self.depth < 2) + [self.model.risk] * 6 * bool(self.model.risk)
        for _ in range(steps):
            if self.recipes and rng.random() < 0.5:
                recipe = rng.choice(self.recipes)
                if recipe[0] in NESTED and self.depth >= 2:
                    continue
            else:
                inputs = (rng.choice(self.classes[-4:]), rng.choice(self.classes))
                recipe = (rng.choice(kinds), rng.getrandbits(32), inputs, tuple(self.recipes[-3:]))
                self.recipes.append(recipe)
            kind, seed, inputs, earlier = recipe
            if not all(self.visible(value_class) for value_class in inputs):
                continue
            self.context = (inputs, earlier)
            names = [self.model.rng.choice(self.visible(value_class)) for value_class in inputs]
            self.define(seed, getattr(self, kind)(random.Random(seed), *names))

    def result(self, rng):
        """A value of this scope that depends on most of its steps."""
        own = [name for names in self.names.values() for name in names]
        total = self.add("Sum", *own) if own else self.visible(self.classes[0])[0]
        return self.add(rng.choice(["Tanh", "Sin"]), total)

    def unary(self, rng, a, _):
        return self.add(rng.choice(["Neg", "Tanh", "Sin", "Relu", "Identity", "Softmax"]), a)

    def binary(self, rng, a, b):
        return self.add(rng.choice(["Add", "Mul", "Sub", "Max"]), *self.model.rng.sample([a, b], 2))

    def biased(self, rng, a, _):
        return self.add("Add", a, self.weights(rng, WIDTH))

    def product(self, rng, a, _):
        return self.add("MatMul", a, self.weights(rng, WIDTH, WIDTH))

    def einsum(self, rng, a, _):
        i, j, k = self.model.rng.sample("abcxyz", 3)
        right = self.model.rng.choice([j + k, j + k, k + j])
        return self.add("Einsum", a, self.weights(rng, WIDTH, WIDTH), equation=f"{i}{j},{right}->{i}{k}")

    def contrib(self, rng, a, _):
        return self.add(rng.choice(["Gelu", "QuickGelu"]), a, domain="com.microsoft")

    def noise(self, _, a, b):
        draws = [self.add("RandomUniformLike", a, dtype=TensorProto.FLOAT) for _ in range(2)]
        return self.add("Add", b, self.differ(*draws))

    def differ(self, a, b):
        """1 if two draws differ anywhere, which is all that is certain about them."""
        return self.add("Sign", self.add("ReduceL1", self.add("Sub", a, b)))

    def body(self, rng, inputs=(), shadow=None):
        classes, recipes = self.context
        inner = Scope(self.model, self, classes, recipes)
        names = [inner.name() for _ in inputs]
        if shadow and inputs:
            names[-1], shadow = shadow, None
        for name, carried in zip(names, inputs, strict=True):
            if carried:
                inner.define(rng.getrandbits(32), name)
        if shadow:
            inner.initializers.append(numpy_helper.from_array(np.full((ROWS, WIDTH), 5, np.float32), shadow))
            inner.define(rng.getrandbits(32), inner.add("Neg", inner.constant(rng, np.full((ROWS, WIDTH), 5, "f"))))
        inner.grow(rng, rng.randint(1, 4))
        return inner, names, inner.result(rng)

    def graph(self, inputs, outputs):
        return helper.make_graph(self.nodes, "graph", inputs, outputs, self.initializers)

    def branch(self, rng, a, _, shadow=None):
        branches = {}
        for side in ("then_branch", "else_branch"):
            inner, _, result = self.body(rng, shadow=shadow if side == "then_branch" else None)
            branches[side] = inner.graph([], [matrix(result)])
        if rng.random() < 0.3:
            return self.add("If", self.constant(rng, rng.random() < 0.5), **branches)
        first = self.add("Cast", self.add("ReduceMax", self.add("Sign", a), keepdims=0), to=TensorProto.BOOL)
        return self.add("If", first if rng.random() < 0.5 else self.add("Not", first), **branches)

    def shadow(self, rng, a, b):
        """A branch's initializer, or a loop's input, has the name of an outer value."""
        return (
            rng.choice([self.branch, self.loop])(rng, a, b, shadow=self.twins(rng, a)[1] if rng.random() < 0.3 else a)
            if self.depth < 2
            else self.unary(rng, a, b)
        )

    def loop(self, rng, a, _, shadow=None):
        inner, (step, go, carried), result = self.body(rng, [False, False, True], shadow)
        inputs = [matrix(step, (), TensorProto.INT64), matrix(go, (), TensorProto.BOOL), matrix(carried)]
        outputs = [matrix(inner.add("Identity", go), (), TensorProto.BOOL), matrix(result)]
        body = inner.graph(inputs, outputs)
        return self.add("Loop", self.constant(rng, np.int64(2)), self.constant(rng, True), a, body=body)

    def scan(self, rng, a, b):
        inner, (state, row), result = self.body(rng, [True, False])
        outputs = [matrix(inner.add("Add", result, row))]
        return self.add(
            "Scan", a, b, body=inner.graph([matrix(state), matrix(row, [WIDTH])], outputs), num_scan_inputs=1
        )

    def call(self, rng, a, b):
        name = f"F{rng.getrandbits(32)}_{self.depth}"
        if name not in self.model.functions:
            inner = Scope(self.model, is_function=True)
            inner.depth = self.depth + 1
            for parameter in "pq":
                inner.define(parameter, parameter)
            inner.grow(rng, rng.randint(1, 5))
            outputs = [inner.result(rng)]
            self.model.functions[name] = helper.make_function("local", name, "pq", outputs, inner.nodes, OPSETS)
        return self.add(name, a, b, domain="local")

    def twins(self, rng, a):
        """Two equal values that ONNX Runtime does not know to be equal."""
        seed = rng.random()
        return [self.add("Add", a, self.weights(random.Random(seed), WIDTH)) for _ in range(2)]

    def draws(self, rng, a, b):
        chances = [self.add("Sigmoid", self.add("Sin", value)) for value in self.twins(rng, a)]
        if rng.random() < 0.5:
            return self.add("Add", b, self.differ(*[self.add("Bernoulli", chance) for chance in chances]))
        draw = [helper.make_node("Bernoulli", ["p"], ["r"])]
        self.model.functions["Draw"] = helper.make_function("local", "Draw", "p", "r", draw, OPSETS)
        return self.add("Add", b, self.differ(*[self.add("Draw", chance, domain="local") for chance in chances]))

    def split(self, rng, a, b):
        pairs = zip(self.twins(rng, a), (2, 4), strict=True)
        parts = [self.add("Split", value, outputs=[True] * count, axis=1)[0] for value, count in pairs]
        return self.add("Add", b, self.add("ReduceMean", self.add("Concat", *parts, axis=1)))

    def pool(self, rng, a, _):
        """With and without its indices, MaxPool treats NaN differently."""
        results = []
        for value, outputs in zip(self.twins(rng, a), ([True], [True, True]), strict=True):
            image = self.add("Unsqueeze", self.add("Sqrt", value), self.constant(rng, np.int64([0])))
            pooled = self.add("MaxPool", image, outputs=outputs, kernel_shape=[2], pads=[0, 1])
            missing = self.add("IsNaN", pooled if len(outputs) == 1 else pooled[0])
            flat = self.add("Squeeze", missing, self.constant(rng, np.int64([0])))
            results.append(self.add("Cast", flat, to=TensorProto.FLOAT))
        return self.add("Sub", *results)

    def norm(self, rng, a, _):
        if rng.random() < 0.5:  # Three twins with other outputs each, of which the model returns one.
            scale = self.weights(rng, WIDTH)
            forms = [[True], [True, True], [True, False, True]]
            plain, with_mean, _ = [self.add("LayerNormalization", a, scale, outputs=form) for form in forms]
            if self.depth == 0:
                self.model.extra_outputs.append(with_mean[0])
            return self.add("Add", self.add("Neg", with_mean[1]), self.add("Neg", plain))
        outputs = self.model.rng.choice([[True], [True, True], [True, False, True], [True, True, True]])
        names = self.add("LayerNormalization", a, self.weights(rng, WIDTH), outputs=outputs)
        return names if len(outputs) == 1 else self.add("Add", names[0], self.add("Tanh", names[-1]))

    def zero(self, rng, a, _):
        pairs = zip(self.twins(rng, a), (0.0, -0.0), strict=True)
        slopes = [self.add("LeakyRelu", value, alpha=alpha) for value, alpha in pairs]
        return self.add("Sub", *[self.add("Sign", self.add("Reciprocal", slope)) for slope in slopes])

    def weight(self, rng, a, _):
        codes = np.random.default_rng(rng.randrange(2)).integers(-8, 8, (WIDTH, WIDTH))
        dtype = rng.choice([TensorProto.INT4, TensorProto.INT8])
        inputs = [helper.make_tensor("", dtype, codes.shape, codes.flatten().tolist()), np.full((1, WIDTH), 0.05, "f")]
        if rng.random() < 0.5:
            inputs.append(helper.make_tensor("", dtype, [1, WIDTH], [1] * WIDTH))
        weight = self.add("DequantizeLinear", *[self.constant(rng, x) for x in inputs], axis=0, block_size=WIDTH)
        op = rng.choice(["MatMul", "MatMul", "Gemm"])
        products = [self.add(op, value, weight) for value in self.twins(rng, a)[: rng.choice([1, 1, 2])]]
        if rng.random() < 0.5:
            products = self.twins(rng, products[0]) + products[1:]
        return self.add("Sum", *products)

    def requantize(self, rng, value, scale):
        steps = [self.constant(rng, np.float32(scale)), self.constant(rng, np.uint8(128))]
        return self.add("DequantizeLinear", self.add("QuantizeLinear", value, *steps), *steps)

    def qdq(self, rng, a, _):
        value = self.requantize(rng, a, 0.02)
        if rng.random() < 0.7:
            value = rng.choice([self.product, self.biased, self.unary])(rng, value, value)
        return self.requantize(rng, value, self.model.rng.choice([0.02, 0.02, 0.1]))

    def integer(self, rng, a, _):
        """Ops that are quantized already, whose weights may be shared."""
        codes = np.random.default_rng(rng.randrange(2)).integers(0, 64, (WIDTH, WIDTH), np.uint8)
        if rng.random() < 0.5:
            inputs = [self.constant(rng, x) for x in (codes.reshape(WIDTH, 1, WIDTH), np.full(WIDTH, 0.002, "f"))]
            return self.add(
                "MatMulNBits", a, *inputs, K=WIDTH, N=WIDTH, bits=8, block_size=WIDTH, domain="com.microsoft"
            )
        steps, scale, zero = self.add("DynamicQuantizeLinear", a, outputs=[True] * 3)
        product = self.add("MatMulInteger", steps, self.constant(rng, codes), zero, self.constant(rng, np.uint8(32)))
        scales = self.add("Mul", scale, self.constant(rng, np.float32(0.01)))
        return self.add("Mul", self.add("Cast", product, to=TensorProto.FLOAT), scales)

    def divide(self, rng, a, _):
        whole = self.add("Cast", self.add("Exp", self.add("Sin", a)), to=TensorProto.INT64)
        divisor = self.add("Add", whole, self.constant(rng, np.int64(1)))
        quotient = self.add("Div", self.constant(rng, np.int64(1)), divisor)
        products = [self.add("Mul", quotient, self.constant(rng, np.full(WIDTH, 6))) for _ in range(rng.randint(1, 2))]
        return self.add("Sum", *[self.add("Cast", product, to=TensorProto.FLOAT) for product in products])


class RandomModel:
    def __init__(self, seed):
        self.rng, self.functions, self.extra_outputs = random.Random(seed), {}, []
        self.risk = RISKS[seed % len(RISKS)]
        main = Scope(self)
        for name in "xy":
            main.define(name, name)
        main.grow(self.rng, self.rng.randint(4, 14))
        computed = sorted({name for names in main.names.values() for name in names} - set("xy"))
        outputs = [main.result(self.rng), *self.rng.sample(computed, min(2, len(computed))), *self.extra_outputs]
        graph = main.graph([matrix(name) for name in "xy"], [matrix(name) for name in outputs])
        graph.value_info.extend(matrix(name) for name in computed if name not in outputs and self.rng.random() < 0.5)
        self.proto = helper.make_model(graph, ir_version=10, opset_imports=OPSETS, functions=self.functions.values())
        if self.risk != "split":  # From opset 18 a Split states how many parts it makes.
            for imports in [self.proto.opset_import, *(function.opset_import for function in self.proto.functions)]:
                imports[0].version = 21
        values = np.random.default_rng(seed)
        self.feeds = {name: values.normal(size=(ROWS, WIDTH)).astype(np.float32) for name in "xy"}
