"""Times xjit reading and judging modules, and writes the table in docs/speed/call_module.md.

Usage: compare_module.py [MODULE]...

With no argument it takes a transformer exported now, and the recorded modules if ../shared is there. With arguments
it only prints.
"""

import json
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import jax

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/speed/call_module.md"
RECORDED = {
    title: ROOT.parent / f"shared/module/data/modules/{name}.mlirbc"
    for title, name in {
        "one sine": "seed_sin",
        "one large constant": "large_constant",
        "a recorded transformer of 939 ops": "typical_transformer",
    }.items()
}
COLUMNS = {"read": "Reading alone", "verdict": "Verdict", "verdict_with_shapes": "Verdict with shapes"}
ROUNDS = 21


def transformer(x: jax.Array, weights: jax.Array) -> jax.Array:
    for query, key, value, up, down in weights:
        x = jax.nn.standardize(x + jax.nn.softmax((x @ query) @ (x @ key).mT / 8) @ (x @ value))
        x = jax.nn.standardize(x + jax.nn.gelu(x @ up) @ down)
    return x


def export_transformer(path: Path) -> Path:
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 16, 64"), "float32")
    weights = jax.ShapeDtypeStruct((12, 5, 64, 64), "float32")
    path.write_bytes(jax.export.export(jax.jit(transformer))(x, weights).mlir_module_serialized)
    return path


def microseconds(path: Path) -> dict[str, float]:
    """One round of each column. Only an accepted call has been through every check."""
    program = ROOT / "build/bench/call_module/call_module_bench"
    command = [str(program), "--benchmark_format=json", "--benchmark_min_time=0.02s", str(path)]
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["benchmarks"]
    if any(result.get("label", "accepted") != "accepted" for result in results):
        sys.exit(f"{path} is not accepted")
    return {result["name"]: result["real_time"] / 1e3 for result in results}


def row(title: str, path: Path) -> str:
    rounds = [microseconds(path) for _ in range(ROUNDS)]
    times = " | ".join(f"{min(one[name] for one in rounds):.1f}" for name in COLUMNS)
    return f"| {title} | {path.stat().st_size:,} | {times} |"


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()


def table(modules: dict[str, Path]) -> str:
    lines = [
        f"| Module | Bytes | {' | '.join(f'{title}, µs' for title in COLUMNS.values())} |",
        "|---|---|---|---|---|",
    ]
    lines += [row(title, path) for title, path in modules.items()]
    return "\n".join(
        [*lines, "", f"Measured on one core of {processor()}, with exports from JAX {jax.__version__}.", ""]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        given = {argument: Path(argument) for argument in sys.argv[1:]}
        title = "a transformer of 12 layers, with a symbolic batch size"
        recorded = {name: path for name, path in RECORDED.items() if path.exists()}
        text = table(given or recorded | {title: export_transformer(Path(folder) / "transformer")})
    print(text)
    if not given:
        PAGE.write_text(re.sub(r"\| Module \|.*?\n(?=\n## )", lambda _: text, PAGE.read_text(), count=1, flags=re.S))
