"""Times TensorFlow's mark_for_compilation pass. Usage: tensorflow_marking.py FOLDER

It leaves each graph in FOLDER as the pass saw it, and prints a line of JSON about it. The pass cannot be called alone,
so its time is that between its announcement in TensorFlow's log and the next one. The flags must be set before
TensorFlow is imported, so this starts itself twice: to have the graphs dumped, and to time them without that cost.
"""

import functools
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

REPEATS = 3
FLAGS = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_always_defer_compilation"
Case = tuple[Callable[..., Any], list[Any]]


def cases() -> dict[str, Callable[[], Case]]:
    import served_models
    import tensorflow as tf

    def model(build: Callable[[], served_models.Model]) -> Case:
        step, _, feeds = build()
        return step, list(feeds.values())

    def ladder(size: int) -> Case:
        def function(x: Any) -> Any:
            for block in range(size // 5):
                y = tf.cos(tf.sin(x))
                x = x + tf.sin(tf.debugging.check_numerics(y, "") if block % 10 == 5 else tf.tanh(y))
            return x

        return function, [tf.zeros([4])]

    def updates(count: int) -> Case:
        variables = [tf.Variable(tf.zeros([4])) for _ in range(count)]

        def function(x: Any) -> Any:
            for variable in variables:
                with tf.control_dependencies([variable.assign_add(x, read_value=False)]):
                    x = tf.sin(variable.read_value())
            return x

        return function, [tf.zeros([4])]

    builders: list[tuple[str, Callable[[Any], Case], Any]] = [
        ("mobilenet_v2", model, served_models.mobilenet_v2),
        ("transformer", model, served_models.transformer),
        *((f"ladder_{size}", ladder, size) for size in (1000, 3000, 10000)),
        *((f"updates_{count}", updates, count) for count in (250, 500, 1000)),
    ]
    return {name: functools.partial(build, argument) for name, build, argument in builders}


def run_cases(folder: Path, dumps: Path | None) -> None:
    builders = cases()  # Keras must load the environment's C++ library before TensorFlow loads the system's.
    import tensorflow as tf
    from google.protobuf import text_format
    from tensorflow.python.eager import context, execute

    for name, build in builders.items():
        # Grappler would fuse the chains of the synthetic graphs.
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": name.startswith(("ladder", "updates"))})
        function, inputs = build()
        traced = tf.function(function, autograph=False).get_concrete_function(*inputs)
        for repeat in range(1 if dumps else REPEATS):
            copy = deepcopy(traced.function_def)  # The passes run once for each name.
            copy.signature.name = f"{name}_{repeat}"
            context.context().add_function_def(copy)
            print(f"\ncase {name}", file=sys.stderr, flush=True)
            arguments = [*inputs, *traced.captured_inputs]
            execute.execute(copy.signature.name, len(traced.outputs), arguments, None, context.context())
        if dumps is None:
            continue
        marked = [path for path in dumps.iterdir() if re.fullmatch(r"mark_for_compilation(_\d+)?\.pbtxt", path.name)]
        graph = text_format.Parse(max(marked, key=os.path.getsize).read_text(), tf.compat.v1.GraphDef())
        for path in dumps.iterdir():
            path.unlink()
        marks = [node.attr["_XlaCluster"].s for node in graph.node if "_XlaCluster" in node.attr]
        for node in graph.node:
            node.attr.pop("_XlaCluster", None)
        (folder / f"{name}.pb").write_bytes(graph.SerializeToString())
        counts = {"clusters": len(set(marks)), "members": len(marks)}
        print(json.dumps({"name": name, "path": str(folder / f"{name}.pb")} | counts))


def marking_times(log: str) -> dict[str, float]:
    """The best of each case's runs. A run also passes over small graphs of no interest, so its longest pass counts."""
    best: dict[str, float] = {}
    for run in log.split("\ncase ")[1:]:
        lines = re.findall(r"^I\d+ \S*:(\d+\.\d+) .*\] (?:Running|Finished) optimization (.*)$", run, re.MULTILINE)
        passes = [
            (float(b[0]) - float(a[0])) % 60 for a, b in itertools.pairwise(lines) if "MarkForCompilationPass" in a[1]
        ]
        name = run.partition("\n")[0]
        best[name] = min(best.get(name, float("inf")), 1e3 * max(passes))
    return best


def main() -> None:
    folder, *stage = sys.argv[1:]
    if stage:
        return run_cases(Path(folder), Path(stage[1]) if stage[0] == "dump" else None)
    line = [sys.executable, __file__, folder]
    with tempfile.TemporaryDirectory() as dumps:
        settings = {"TF_XLA_FLAGS": f"{FLAGS} --tf_xla_clustering_debug", "TF_DUMP_GRAPH_PREFIX": dumps}
        dumped = subprocess.run([*line, "dump", dumps], env=os.environ | settings, stdout=subprocess.PIPE, check=True)
    settings = {"TF_XLA_FLAGS": FLAGS, "TF_CPP_VMODULE": "optimization_registry=3", "TF_CPP_MIN_LOG_LEVEL": "0"}
    timed = subprocess.run([*line, "time"], env=os.environ | settings, capture_output=True, check=True)
    times = marking_times(timed.stderr.decode())
    for case in map(json.loads, dumped.stdout.splitlines()):
        print(json.dumps(case | {"ms": times[case["name"]]}))


if __name__ == "__main__":
    main()
