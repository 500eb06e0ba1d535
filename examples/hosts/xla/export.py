"""Exports an autoencoder's training step for each batch size, and records a run of it in JAX to compare with."""

import hashlib
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxlib.mlir.dialects import stablehlo

FEATURES, HIDDEN = 32, 8
BATCH_SIZES = range(1, 9)
EPOCHS, STEPS_AT_EACH_SIZE = 4, 5


@partial(jax.lax.composite, name="example.center")  # StableHLO changed this op in 1.14.
def center(batch: Array) -> Array:
    return batch - batch.mean(axis=1, keepdims=True)


def error(weights: Array, batch: Array) -> Array:
    return jnp.mean((jnp.tanh(batch @ weights) @ weights.T - batch) ** 2)


@jax.jit
def step(weights: Array, batch: Array) -> tuple[Array, Array]:
    loss, gradient = jax.value_and_grad(error)(weights, center(batch))
    return weights - 0.2 * gradient, loss


def export(path: Path, rows: int, platform: str = "cpu") -> None:
    inputs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in [(FEATURES, HIDDEN), (rows, FEATURES)]]
    path.write_bytes(jax.export.export(step, platforms=[platform])(*inputs).serialize())


def record_training() -> list[np.ndarray]:
    """The first weights, each step's batch and loss, and the last weights."""
    random = np.random.default_rng(0)
    basis = random.standard_normal((4, FEATURES), np.float32) / 2
    weights = random.standard_normal((FEATURES, HIDDEN), np.float32) / 10
    record = [weights]
    for rows in np.tile(np.repeat(BATCH_SIZES, STEPS_AT_EACH_SIZE), EPOCHS):
        batch = random.standard_normal((rows, 4), np.float32) @ basis
        weights, loss = step(weights, batch)
        record += [batch, loss]
    return [*record, weights]


def main() -> None:
    folder = Path(sys.argv[1])
    export(folder / "step_too_new_1.jax", 1)
    # The remedy that the validator gives for that one.
    stablehlo.get_version_from_compatibility_requirement = lambda _: "1.13.3"
    export(folder / "step_for_cuda_1.jax", 1, platform="cuda")
    for rows in BATCH_SIZES:
        export(folder / f"step_{rows}.jax", rows)
    exports = b"".join((folder / f"step_{rows}.jax").read_bytes() for rows in BATCH_SIZES)
    (folder / "fingerprint.txt").write_text(hashlib.sha256(exports).hexdigest())
    with open(folder / "record.txt", "w") as record:
        for tensor in map(np.asarray, record_training()):
            print(tensor.ndim, *tensor.shape, *tensor.flat, file=record)


if __name__ == "__main__":
    main()
