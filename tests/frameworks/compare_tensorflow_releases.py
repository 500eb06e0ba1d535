"""Runs calls in TensorFlow releases, and prints each whose outcome `xjit check` does not foresee.

    tests/frameworks/run python tests/frameworks/compare_tensorflow_releases.py PYTHON...

Each PYTHON is an interpreter that has one release installed. This confirms that release's row in
include/xjit/call_module/tensorflow_releases.h. For a new release, copy the last row and change it until no outcome is
DIFFERENT. The calls probe op versions, functions, custom calls and element types; with ../shared, they include every
recorded case and module. The exit status is 1 if any differs.
"""

import collections
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from jaxlib.mlir.dialects import stablehlo

Case = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
RECORDED = ROOT.parent / "shared/module/data"
XJIT = ROOT / "build/tools/xjit"
RUNNER = ROOT / "tests/frameworks/run_module_calls.py"
ROWS = ROOT / "include/xjit/call_module/tensorflow_releases.h"

MATRIX, VECTOR = "tensor<3x3xf32>", "tensor<3xf32>"
TOP_TWO = "tensor<3x2xf32>, tensor<3x2xi32>"
MHLO = "mhlo.attributes = {}, mhlo.version = 1"
LAYOUT = "[dense<[1, 0]> : tensor<2xindex>]"
# Each target's operands, results and attributes.
CUSTOM_CALLS = {
    "Eigh": ([MATRIX], f"{MATRIX}, {VECTOR}", 'backend_config = "1,1,15,0.000001"'),
    "Qr": ([MATRIX], f"{MATRIX}, {VECTOR}", ""),
    "ProductOfElementaryHouseholderReflectors": ([MATRIX, VECTOR], MATRIX, ""),
    "LuDecomposition": ([MATRIX], f"{MATRIX}, tensor<3xi32>, tensor<3xi32>", ""),
    "TopK": ([MATRIX], TOP_TWO, ""),
    "mhlo.topk": ([MATRIX], TOP_TWO, "mhlo.attributes = {k = 2, largest = true}, mhlo.version = 1"),
    "LayoutConstraint": ([MATRIX], MATRIX, f"operand_layouts = {LAYOUT}, result_layouts = {LAYOUT}"),
    "annotate_device_placement": (
        [MATRIX],
        MATRIX,
        'has_side_effect = true, mhlo.frontend_attributes = {_xla_buffer_placement = "device"}',
    ),
    "AllocateBuffer": ([], MATRIX, ""),
}
for name in ("Sharding", "SPMDFullToShardShape", "SPMDShardToFullShape"):
    CUSTOM_CALLS[name] = ([MATRIX], MATRIX, 'mhlo.sharding = "{replicated}"')
for name in ("tan", "erf", "acos", "acosh", "asin", "asinh", "atanh", "cosh", "sinh"):
    CUSTOM_CALLS[f"mhlo.{name}"] = ([MATRIX], MATRIX, MHLO)
for name in ("MoveToDevice", "MoveToHost", "lapack_spotrf_ffi", "xla_ffi_python_cpu_callback", "no_such_kernel"):
    CUSTOM_CALLS[name] = ([MATRIX], MATRIX, "")

CALL = f"%r = call @f(%a) : ({VECTOR}) -> {VECTOR}"
IDENTITY = f"(%a: {VECTOR}) -> {VECTOR} {{ return %a : {VECTOR} }}"
CALLING = f"(%a: {VECTOR}) -> {VECTOR} {{ {CALL}\n return %r : {VECTOR} }}"
FUNCTIONS = {
    "private_main": f"func.func private @main{IDENTITY}",
    "recursion": f"func.func @main{CALLING}\nfunc.func private @f{CALLING}",
    "unused_recursion": f"func.func @main{IDENTITY}\nfunc.func private @f{CALLING}",
}

# By the StableHLO version that brought them.
ELEMENT_TYPES = {
    "0.9.0": ["i4", "ui4", "f8E5M2", "f8E4M3FN"],
    "0.10.0": ["f8E4M3FNUZ", "f8E5M2FNUZ"],
    "0.11.0": ["f8E4M3B11FNUZ"],
    "1.2.0": ["i2", "ui2"],
    "1.7.0": ["f8E4M3", "f8E3M4"],
    "1.8.0": ["f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E8M0FNU"],
}
DTYPES = {"i1": "bool", "bf16": "bfloat16", "complex<f32>": "complex64", "complex<f64>": "complex128"}
for prefix, family in (("f", "float"), ("i", "int"), ("ui", "uint")):
    DTYPES |= {f"{prefix}{bits}": f"{family}{bits}" for bits in (8, 16, 32, 64)}


def xjit(*arguments: str | Path) -> Any:
    done = subprocess.run([XJIT, *arguments, "--json"], stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def fitting_call(path: Path, version: int, platforms: list[str]) -> Iterator[Case]:
    """The call that suits the module's `main`, if it has one that takes and returns tensors of common types."""
    main = xjit("inspect", path).get("main")
    if not main:
        return
    inputs, outputs = (
        [re.fullmatch(r"tensor<((?:[\d?]+x)*)(.*)>", text) for text in types if "token" not in text]
        for types in (main["args"][len(platforms) > 1 :], main["results"])
    )
    if not all(match and match[2] in DTYPES for match in inputs + outputs):
        return
    yield {
        "id": f"{path.stem} at version {version}",
        "module": str(path),
        "version": version,
        "platforms": platforms,
        "use_shardy_partitioner": version >= 10,
        "Tin": [DTYPES[match[2]] for match in inputs if match],
        "arg_shapes": [[int(size) for size in match[1].replace("?", "4").split("x")[:-1]] for match in inputs if match],
        "Tout": [DTYPES[match[2]] for match in outputs if match],
        "Sout": [None] * len(outputs),
    }


def probe(path: Path, operands: list[str], results: str, body: str, target: str = "0.9.0") -> Path:
    """Writes a module whose `main` takes %a0, %a1, ... and returns the %r that `body` defines."""
    arguments = ", ".join(f"%a{i}: {type_}" for i, type_ in enumerate(operands))
    returned = ", ".join(f"%r#{i}" for i in range(results.count(",") + 1))
    text = f"func.func @main({arguments}) -> ({results}) {{ {body}\n return {returned} : {results} }}"
    path.write_bytes(stablehlo.serialize_portable_artifact_str(text, target))
    return path


def probes(folder: Path) -> Iterator[Case]:
    negate = probe(folder / "negate", [VECTOR], VECTOR, f"%r = stablehlo.negate %a0 : {VECTOR}")
    for version in range(1, 12):
        yield from fitting_call(negate, version, ["CPU"])
    for name, text in FUNCTIONS.items():
        (folder / name).write_bytes(stablehlo.serialize_portable_artifact_str(text, "0.9.0"))
        yield from fitting_call(folder / name, 8, ["CPU"])
    for target, (operands, results, attributes) in CUSTOM_CALLS.items():
        passed = ", ".join(f"%a{i}" for i in range(len(operands)))
        body = f"%r:{results.count(',') + 1} = stablehlo.custom_call @{target}({passed}) {{{attributes}}}"
        body += f" : ({', '.join(operands)}) -> ({results})"
        yield from fitting_call(probe(folder / f"{target}.call", operands, results, body), 5, ["CPU"])
    for since, names in ELEMENT_TYPES.items():
        for element in names:
            body = f"%n = stablehlo.convert %a0 : ({VECTOR}) -> tensor<3x{element}>\n"
            body += f"%r = stablehlo.convert %n : (tensor<3x{element}>) -> {VECTOR}"
            yield from fitting_call(probe(folder / element, [VECTOR], VECTOR, body, since), 5, ["CPU"])
            body = f"%k = stablehlo.constant dense<{'1.0' if element[0] == 'f' else '1'}> : tensor<3x{element}>\n"
            body += f"%r = stablehlo.convert %k : (tensor<3x{element}>) -> {VECTOR}"
            yield from fitting_call(probe(folder / f"{element}_constant", [], VECTOR, body, since), 5, ["CPU"])


def recorded_cases(folder: Path) -> Iterator[Case]:
    for case in json.loads((RECORDED / "verdicts.json").read_text()):
        module: Case = {"file": case["module"]} if isinstance(case["module"], str) else case["module"]
        data = bytearray(
            module["text"].encode() if "text" in module else (RECORDED / "modules" / module["file"]).read_bytes()
        )
        if "set_byte" in module:
            data[module["set_byte"][0]] = module["set_byte"][1]
        path = folder / f"case{case['id']}"
        path.write_bytes(data[: module.get("keep_bytes")])
        yield case | {"id": f"case {case['id']}", "module": str(path)}
    for entry in json.loads((RECORDED / "modules/index.json").read_text()):
        if not entry.get("called_indices"):
            platforms = entry["platforms"] if "CPU" in entry.get("platforms", []) else ["CPU"]
            yield from fitting_call(
                RECORDED / "modules" / entry["file"], entry.get("call_module_version", 9), platforms
            )


def graph_of(cases: list[Case]) -> bytes:
    graph = tf.compat.v1.GraphDef()
    for number, case in enumerate(cases):
        node = graph.node.add(name=f"call{number}", op="XlaCallModule")
        node.attr["module"].s = Path(case["module"]).read_bytes()
        node.attr["version"].i = case["version"]
        for key in ("has_token_input_output", "use_shardy_partitioner"):
            node.attr[key].b = case.get(key, False)
        for key in ("platforms", "disabled_checks", "dim_args_spec"):
            node.attr[key].list.s.extend(text.encode() for text in case.get(key, []))
        for function in case.get("function_list", []):
            node.attr["function_list"].list.func.add(name=function)
        for key in ("Tin", "Tout"):
            node.attr[key].list.type.extend(tf.as_dtype(dtype).as_datatype_enum for dtype in case[key])
        for sizes in case["Sout"]:
            shape = tf.TensorShape(sizes and [None if size < 0 else size for size in sizes])
            node.attr["Sout"].list.shape.append(shape.as_proto())
        for i, sizes in enumerate(case["arg_shapes"]):
            placeholder = graph.node.add(name=f"input{number}_{i}", op="Placeholder")
            placeholder.attr["shape"].shape.CopyFrom(tf.TensorShape(sizes).as_proto())
            node.input.append(placeholder.name)
    return graph.SerializeToString()


# TensorFlow runs a call with a wrong Tout, giving wrong values, and hides a failed assertion behind a broken op.
BETTER = {("tout_mismatch", "accepted"), ("shape_assertion_failed", "refinement_failed")}


def compared(python: str, release: str, cases: list[Case], flags: str, folder: Path) -> Iterator[str]:
    """Yields "same", "better", "not checked" or "different" for each case."""
    (folder / "graph.pb").write_bytes(graph_of(cases))
    disabled = ["--disable-check", flags.partition("=")[2]] if flags else []
    results = xjit("check", folder / "graph.pb", "--target", release, *disabled)["results"]
    (folder / "cases.json").write_text(json.dumps(cases))
    command: list[str | Path] = [python, RUNNER, folder / "cases.json", folder / "outcomes.json"]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"TF_XLA_FLAGS": flags})
    for case, result, outcome in zip(cases, results, json.loads((folder / "outcomes.json").read_text()), strict=True):
        ours = result["findings"][0]["cause"] if result["verdict"] == "rejected" else result["verdict"]
        if ours == outcome["cause"]:
            yield "same"
        elif (ours, outcome["cause"]) in BETTER:
            yield "better"
        elif ours == "unknown" or outcome["cause"] in [gap["cause"] for gap in result["not_checked"]]:
            print(f"  not checked, {case['id']}: {outcome['cause']}")
            yield "not checked"
        else:
            print(f"  DIFFERENT, {case['id']}: xjit says {ours}, TensorFlow {outcome['cause']}: {outcome['message']!r}")
            yield "different"


def agrees(python: str, cases: list[Case], folder: Path) -> bool:
    code = (
        "import tensorflow as tf; from tensorflow.compiler.mlir.stablehlo import stablehlo;"
        "print(tf.__version__, stablehlo.get_current_version())"
    )
    release, reads = subprocess.run([python, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    print(f"TensorFlow {release}, StableHLO {reads}")
    tally: collections.Counter[str] = collections.Counter()
    if not re.search(rf'"tf-{release.rpartition(".")[0]}",.*\{{{reads.replace(".", ", ")}\}}', ROWS.read_text()):
        print("  DIFFERENT: its row has another StableHLO version")
        tally["different"] += 1
    for flags in sorted({case.get("tf_xla_flags", "") for case in cases}):
        chosen = [case for case in cases if case.get("tf_xla_flags", "") == flags]
        tally.update(compared(python, release, chosen, flags, folder))
    print(f"  {len(cases)} calls: {dict(tally)}", flush=True)
    return "different" not in tally


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        calls = [*probes(Path(scratch)), *(recorded_cases(Path(scratch)) if RECORDED.exists() else [])]
        agreed = [agrees(python, calls, Path(scratch)) for python in sys.argv[1:] or [sys.executable]]
    sys.exit(0 if all(agreed) else 1)
