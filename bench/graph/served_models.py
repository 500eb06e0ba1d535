"""Four real models as SavedModels, on which the tests and the benchmark try `xjit encapsulate --auto`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

layers = keras.layers
Feeds = dict[str, Any]


class Model(NamedTuple):
    step: Callable[..., dict[str, Any]]
    variables: list[Any]
    feeds: Feeds


def normal(*shape: int) -> Any:
    return tf.constant(np.random.default_rng(0).normal(size=shape), tf.float32)


def mobilenet_v2() -> Model:
    model = keras.applications.MobileNetV2((96, 96, 3), weights=None, classifier_activation=None)
    for layer in model.layers:  # Untrained statistics would shrink every activation to nothing.
        if isinstance(layer, layers.BatchNormalization):
            layer.beta.assign(np.random.default_rng(0).uniform(0, 1, layer.beta.shape))
    return Model(lambda x: {"logits": model(x, training=False)}, model.variables, {"x": normal(1, 96, 96, 3)})


def transformer() -> Model:
    """Words go in and come out as strings. A Python callback and a check of numerics sit between the blocks."""
    embed, head = layers.Embedding(1000, 64), layers.Dense(1000)
    blocks = [
        (
            layers.MultiHeadAttention(4, 16),
            layers.LayerNormalization(),
            layers.Dense(256, "gelu"),
            layers.Dense(64),
            layers.LayerNormalization(),
        )
        for _ in range(4)
    ]

    def step(words: Any) -> dict[str, Any]:
        x = embed(tf.strings.to_hash_bucket_fast(words, 1000))
        for i, (attend, first_norm, up, down, second_norm) in enumerate(blocks):
            x = first_norm(x + attend(x, x))
            y = up(x)
            if i == 1:
                y = tf.reshape(tf.numpy_function(np.negative, [y], y.dtype), [*tf.unstack(tf.shape(y)[:2]), 256])
            if i == 2:
                y = tf.debugging.check_numerics(y, "y")
            x = second_norm(x + down(y))
        logits = head(x)
        return {"logits": logits, "best": tf.strings.as_string(tf.argmax(logits, -1))}

    words = tf.constant([[f"w{row}{i}" for i in range(16)] for row in range(2)])
    step(words)
    parts = [embed, head, *(layer for block in blocks for layer in block)]
    return Model(step, [variable for part in parts for variable in part.variables], {"words": words})


def lstm() -> Model:
    model = keras.Sequential([keras.Input((32, 16)), layers.LSTM(64), layers.Dense(32, "tanh"), layers.Dense(4)])
    return Model(lambda x: {"y": model(x, training=False)}, model.weights, {"x": normal(8, 32, 16)})


def training_step() -> Model:
    hidden = [layers.Dense(128, use_bias=False), layers.BatchNormalization(), layers.ReLU(), layers.Dense(64, "tanh")]
    model = keras.Sequential([keras.Input((32,)), *hidden, layers.Dense(1)])
    optimizer = keras.optimizers.Adam(0.01)
    optimizer.build(model.trainable_variables)

    def step(x: Any, y: Any) -> dict[str, Any]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x, training=True) - y))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return {"loss": loss}

    return Model(step, [*model.variables, *optimizer.variables], {"x": normal(64, 32), "y": normal(64, 1)})


MODELS = [mobilenet_v2, transformer, lstm, training_step]
CALLBACKS_IN_USE: list[Any] = []  # A Python callback can be called only while the function that traced it lives.


def save(build: Callable[[], Model], folder: Path) -> Feeds:
    """Its signature takes batches of any size. Returns inputs for it."""
    keras.utils.set_random_seed(0)
    model, module = build(), tf.Module()
    module.state = [variable.value for variable in model.variables]
    specs = [tf.TensorSpec([None, *value.shape[1:]], value.dtype, name) for name, value in model.feeds.items()]
    signature = tf.function(model.step, autograph=False).get_concrete_function(*specs)
    CALLBACKS_IN_USE.append(signature)
    tf.saved_model.save(module, str(folder), signature)
    return model.feeds
