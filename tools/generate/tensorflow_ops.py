"""Writes the table of TensorFlow's ops from the installed TensorFlow.

    tests/frameworks/run python tools/generate/tensorflow_ops.py > include/xjit/interop/tensorflow/op_table.inc

include/xjit/interop/tensorflow/op_table.h defines the columns. The registry says too little about effects and nothing
about aliasing, so the patterns below add to it.
"""

import ctypes
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session


def names(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()))


# Not flagged stateful, yet two of them do not do the same as one.
IMPURE = names(r"""
    Placeholder.* (Ref)?(Enter|Exit) .*Queue.* .*Send.* .*Recv.* Abort Debug.* ReadFile MatchingFiles ImmutableConst
    GenerateVocabRemapping TensorArray.* Batch BatchFunction Unbatch UnbatchGrad .*Dataset.* GetDeadline Infeed.*
    GetElementAtIndex CustomAggregator RiscRandomUniform KMC2ChainInitialization KmeansPlusPlusInitialization
    SdcaOptimizer.* TPU.* DTensor.* XlaAllReduce XlaReduceScatter XlaSparse.* XlaLaunchV2 SymbolicGradient
""")
# Run code that the graph does not show, so they count as undeclared.
OPAQUE = names(r"PyFunc.* EagerPyFunc XlaCustomCall.* MlirPassthroughOp _ScopedAllocator.*")
WRITES_FIRST_INPUT = names(r"Inplace.* _ParallelConcatUpdate")
# Impure, but nothing is lost if TensorFlow merges two, or it knows not to.
SAFE_TO_MERGE = names(r"Placeholder.* (Ref)?(Enter|Exit)")
# Flagged stateful, yet Grappler merges them. It merges Assert too, which loses nothing.
MERGED_ANYWAY = names(r"Print(V2)?")
# An op is fresh if neither its kernel nor a rewrite of Grappler's can hand on an input's buffer. Absent on purpose are
# - Pack, Split, SplitV, Unpack, the SpaceToBatch family and Copy, whose kernels return their input in some case;
# - ops with a neutral operand, which Grappler drops: Add, BiasAdd, Sub, Mul, the divisions, Pow, LogicalAnd, LogicalOr,
#   and Concat with empty tensors;
# - ops that undo themselves, of which it drops a pair: Neg, Reciprocal and LogicalNot.
# These kernels allocate every output, and Grappler's search for what feeds an in-place op ends at them.
ALLOCATES = names(r"""
    ArgM(ax|in) AudioSpectrogram AvgPool BatchMatMul(V2)? BatchNormWithGlobalNormalization Bincount Broadcast.*Args
    Bucketize CTC(?!LossV2).* ComplexAbs ConcatOffset Conv2D Cross CudnnRNN.* DecodeProtoV2 DecodeWav DeepCopy
    DepthToSpace Dequantize Diag(Part)? EditDistance Empty EncodeWav Extract(Image|Volume)Patches Fill Gather(Nd|V2)?
    HistogramFixedWidth InvertPermutation IsInf IsNan LinSpace (Lower|Upper)Bound MatMul MatrixDiag(Part)?(V2)? Mfcc
    Multinomial OneHot (Parameterized)?TruncatedNormal PopulationCount QuantizeAndDequantize.*
    QuantizeDownAndShrinkRange QuantizeV2 Quantized(?!Reshape|.*Sum).*
    Random(Gamma|Poisson|PoissonV2|StandardNormal|Uniform|UniformInt) Range Rank RequantizationRange Requantize
    ReverseSequence (Sparse|Unsorted)?Segment.* ShapeN? Size SpaceToDepth SparseMatMul Unique(WithCounts)?(V2)?
    UnravelIndex Where
""")
# These reuse an input's buffer at most when nothing else refers to it.
ALSO_FRESH = names(r"""
    Abs Acosh? Asinh? Atanh? Atan2 BatchMatMulV3 Ceil Cosh? CTCLossV2 Elu Equal Erfc? Exp Expm1 Floor FloorMod
    Greater(Equal)? IsFinite LeakyRelu Less(Equal)? Log Log1p LogSoftmax Maximum Minimum NotEqual OnesLike Relu6? Rsqrt
    Selu Sigmoid Sign Sinh? Softmax Softplus Sqrt Square SquaredDifference State.*TruncatedNormal Tanh? ZerosLike
    (Relu|Sigmoid|Tanh|Sqrt|Rsqrt)Grad
""")
COMMUTATIVE_EXCEPT = names(r"AccumulateNV2 RiscAdd _Mkl.*")
ALSO_COMMUTATIVE = names(r"Add Maximum Minimum")
# Registered by TensorFlow 2.19 but not by later releases.
RETIRED = [
    '{"TfLiteSubgraphExecute", kStateful, "subgraph_key:7 args#Tin", "output#Tout", ""},',
    '{"TpuHandleToProtoKey", kStateful, "uid:9", "proto_keys:7", ""},',
]
INDEX_TYPES = {types_pb2.DT_INT8, types_pb2.DT_INT16, types_pb2.DT_INT32, types_pb2.DT_INT64}
INDEX_TYPES |= {types_pb2.DT_UINT16, types_pb2.DT_UINT32, types_pb2.DT_UINT64}


class XlaRegistry:
    """What XLA's kernels declare. Python has no binding for it, so this calls C++ and reads libstdc++'s layouts."""

    OP_NAME = "ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"  # Mangled (const std::string&).

    class String(ctypes.Structure):
        _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("room", ctypes.c_size_t * 2))

    def __init__(self) -> None:
        self.library = ctypes.CDLL(str(Path(tf.__file__).with_name("libtensorflow_cc.so.2")))

    def call(self, method: str, result: Any, op: str) -> Any:
        function = self.library[f"_ZN10tensorflow13XlaOpRegistry{len(method)}{method}{self.OP_NAME}"]
        function.restype = result
        return function(ctypes.byref(self.String(op.encode(), len(op))))

    def reads_only_shapes(self, op: str) -> bool:
        return bool(self.call("IsMetadataOp", ctypes.c_bool, op))

    def constant_inputs(self, op: str) -> Iterator[str]:
        unordered_set = self.call("CompileTimeConstantInputArgNames", ctypes.c_void_p, op)
        node = unordered_set + 16  # After the buckets and their count, a linked list of strings.
        while node := ctypes.c_void_p.from_address(node).value:
            yield self.String.from_address(node + 8).data.decode()


def possible_types(op: Any, arg: Any) -> set[int] | None:
    if arg.type:
        return {arg.type}
    attr = next(attr for attr in op.attr if attr.name == (arg.type_attr or arg.type_list_attr))
    return set(attr.allowed_values.list.type) or None


def only_steers(op: Any, arg: Any, pure: bool) -> bool:
    """Whether the op reads this input without handing on or storing its buffer."""
    if any(a.is_ref for a in op.input_arg) and any(a.is_ref for a in op.output_arg):
        return not arg.is_ref  # Assign and its kin copy into the variable.
    types = possible_types(op, arg)
    if not pure or not types or not types <= INDEX_TYPES:
        return False
    return not any(
        out.type in types or out.type == types_pb2.DT_VARIANT or (arg.type_attr and out.type_attr == arg.type_attr)
        for out in op.output_arg
    )


def spell_arg(arg: Any, prefix: str = "") -> str:
    handle = "@" if arg.is_ref else "&" if arg.type == types_pb2.DT_RESOURCE else ""
    length = f"*{arg.number_attr}" if arg.number_attr else f"#{arg.type_list_attr}" if arg.type_list_attr else ""
    dtype = "" if arg.type_list_attr else f":{arg.type_attr or arg.type}"
    return f"{prefix}{handle}{arg.name}{length}{dtype}"


def spell_scalar(kind: str, value: Any) -> str | None:
    """The spelling of AppendAttrValue in attributes.h, or None where the table has no room for it."""
    if kind == "s":
        return f"s{len(value)}:{value.decode()}" if re.fullmatch(rb"[\w.,:/+-]*", value) else None
    if kind == "f":
        return f"f{struct.unpack('I', struct.pack('f', value))[0]}"
    if kind == "shape":
        return "d?" if value.unknown_rank else "d" + "".join(f"x{dim.size}" for dim in value.dim)
    return f"{kind[0]}{int(value)}" if kind in ("i", "b", "type") else None


def spell_value(value: Any) -> str | None:
    kind = value.WhichOneof("value")
    if kind != "list":
        return spell_scalar(kind, getattr(value, kind)) if kind else None
    items = [spell_scalar(field.name, item) for field, items in value.list.ListFields() for item in items]
    return None if None in items else f"[{''.join(map(str, items))}]"


def row(op: Any, xla: XlaRegistry) -> str:
    refs = any(arg.is_ref for arg in [*op.input_arg, *op.output_arg])
    random = any(attr.name == "seed2" for attr in op.attr)
    writes = bool(WRITES_FIRST_INPUT.fullmatch(op.name))
    stateful = op.is_stateful or refs or random or bool(IMPURE.fullmatch(op.name))
    commutative = op.is_commutative or ALSO_COMMUTATIVE.fullmatch(op.name)
    flags = {
        "kStateful": stateful or writes,
        "kCommutative": commutative and not COMMUTATIVE_EXCEPT.fullmatch(op.name),
        "kFresh": ALLOCATES.fullmatch(op.name) or ALSO_FRESH.fullmatch(op.name),
        "kAllocates": ALLOCATES.fullmatch(op.name),
        "kWritesFirst": writes,
        "kNoStore": writes or re.fullmatch("Placeholder.*|(Ref)?(Enter|Exit)|Variable(V2)?|Assert|Print(V2)?", op.name),
    }
    opaque = OPAQUE.fullmatch(op.name)
    if opaque:
        flags = {"kOpaque": True}
    refused = op.is_stateful or any(arg.is_ref for arg in op.input_arg) or SAFE_TO_MERGE.fullmatch(op.name)
    flags["kSeemsPure"] = MERGED_ANYWAY.fullmatch(op.name) or ((stateful or writes or opaque) and not refused)
    constants = set(xla.constant_inputs(op.name))
    inputs = []
    for i, arg in enumerate(op.input_arg):
        steers = not opaque and ((writes and i > 0) or only_steers(op, arg, not stateful))
        need = "!" if arg.name in constants else "?" if xla.reads_only_shapes(op.name) else ""
        inputs.append(spell_arg(arg, ("-" if steers else "") + need))
    defaults = [f"{attr.name}={text}" for attr in op.attr if (text := spell_value(attr.default_value))]
    columns = ", ".join(f'"{" ".join(words)}"' for words in (inputs, map(spell_arg, op.output_arg), defaults))
    return f'{{"{op.name}", {" | ".join(flag for flag, on in flags.items() if on) or 0}, {columns}}},'


def main() -> None:
    ops = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())).op
    rows = {text.split('"')[1]: text for text in RETIRED}
    xla = XlaRegistry()
    rows |= {op.name: row(op, xla) for op in ops}
    print(f"// Generated by tools/generate/tensorflow_ops.py from TensorFlow {tf.__version__}. Do not edit.")
    for name in sorted(rows):
        print(rows[name])


if __name__ == "__main__":
    main()
