"""Measures `xjit check` and the library call on a SavedModel whose module holds 1 GiB of constants."""

import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
from compare_module import ROOT, microseconds
from tensorflow.core.framework import types_pb2
from tensorflow.core.protobuf import saved_model_pb2

# A child's peak memory includes its parent's, so a small process starts the command.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def export_lookup() -> bytes:
    table = np.arange(1 << 28, dtype=np.int32)
    lookup = jax.jit(lambda ids: jax.numpy.take(table, ids))
    return bytes(jax.export.export(lookup)(jax.ShapeDtypeStruct((4,), "int32")).mlir_module_serialized)


def saved_model(module: bytes) -> bytes:
    model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    node = model.meta_graphs.add().graph_def.library.function.add().node_def.add(name="call", op="XlaCallModule")
    node.attr["module"].s = module
    node.attr["version"].i = 9
    node.attr["platforms"].list.s.append(b"CPU")
    node.attr["Tin"].list.type.append(types_pb2.DT_INT32)
    node.attr["Tout"].list.type.append(types_pb2.DT_INT32)
    node.attr["Sout"].list.shape.add().dim.add(size=4)
    return bytes(model.SerializeToString())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        bare, saved = Path(scratch) / "module", Path(scratch) / "saved_model.pb"
        bare.write_bytes(export_lookup())
        size = saved.write_bytes(saved_model(bare.read_bytes()))
        command = [sys.executable, "-c", MEASURE, str(ROOT / "build/tools/xjit"), "check", scratch]
        seconds, peak = map(float, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
        print(f"xjit check, {size} bytes: {seconds:.2f} s, peak memory {peak / size:.2f} times the file")
        print(f"the library call: {microseconds(bare)['verdict']:.1f} us")
