// The shape of each op's results, from those of its operands.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/shapes/op_view.h>
#include <xjit/call_module/shapes/size.h>
#include <xjit/call_module/shapes/values.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace xjit::detail::shapes {

/// Fills in the sizes that the type of one result leaves open. The sizes that the type gives always stand.
class ShapeRules {
 public:
  /// `shape` starts as a copy of the type's.
  ShapeRules(const OpView& op, std::size_t result, Numbers shape) : op_(op), result_(result), shape_(shape) {}

  void Apply() {
    using enum OpKind;
    switch (op_.instruction.kind) {
      case kLikeOperands:
        return SetAll(ShapeOf(result_));
      case kLikeSecondOperand:
        return SetAll(ShapeOf(1));
      case kBitcast:
        op_.faults.resizes_elements |= op_.Operand(0).ranked && ShapeOf(0).size != shape_.size && shape_.size > 0;
        return SetAll(ShapeOf(0));
      case kDynamicIota:
        return SetAll(op_.SizesIn(0));
      case kDynamicBroadcast:
      case kDynamicReshape:
        return SetAll(op_.SizesIn(1));
      case kRng:
        return SetAll(op_.SizesIn(2));
      case kConcatenate:
        return Concatenate();
      case kDynamicSlice:
        return Slice(op_.SizesIn(1), op_.SizesIn(2), op_.SizesIn(3));
      case kPad:
        return Pad(op_.List("edge_padding_low", 1), op_.List("edge_padding_high", 0), op_.List("interior_padding", 2));
      case kDynamicPad:
        return Pad(op_.SizesIn(2), op_.SizesIn(3), op_.SizesIn(4));
      case kTranspose:
        for (const std::int64_t axis : op_.List("permutation", 0)) Append(ShapeOf(0)[axis]);
        return;
      case kReduce:
        return AppendAllBut(ShapeOf(0), op_.List("dimensions", 0));
      case kReduceWindow:
        return ReduceWindow(op_.List("window_dimensions", 3),
                            {op_.List("window_strides", 4), op_.List("base_dilations", 0),
                             op_.List("window_dilations", 2), op_.List("padding", 1)});
      case kDotV1:
      case kDotV2:
        return Dot();
      case kGatherV1:
        return Gather(op_.List("slice_sizes", 4));
      case kGatherV2:
        return Gather(op_.List("slice_sizes", 5));
      case kDynamicGather:
        return Gather(op_.SizesIn(2));
      case kConvolution:
        return Convolution(op_.List("padding", 12), 14);
      case kDynamicConvolutionV1:
        return Convolution(op_.SizesIn(2), 14);
      case kDynamicConvolutionV2:
        return Convolution(op_.SizesIn(2), 13);
      case kCustomCall:
        return CustomCall();
      default:
        return;
    }
  }

 private:
  struct Window {
    Numbers strides;
    Numbers base_dilations;
    Numbers dilations;
    Numbers padding;  // Low and high, for each axis.

    /// How many times a window of `extent` fits along an axis of `size`.
    Size Count(std::size_t axis, Size size, Size extent) const {
      const Size room = Dilated(size, base_dilations[axis]) + padding[2 * axis] + padding[2 * axis + 1] -
                        Dilated(extent, dilations[axis]);
      return room.known() && room.value < 0 ? 0 : FloorDivide(room, strides[axis]) + 1;
    }
  };

  static Size Dilated(Size size, Size dilation) { return size.value == 0 ? 0 : (size - 1) * dilation + 1; }

  Numbers ShapeOf(std::size_t operand) const { return op_.Operand(operand).shape; }

  void Set(std::size_t axis, Size size) {
    if (axis >= shape_.size || shape_.data[axis] != kUnknown || !size.known()) return;
    if (size.value < 0) return Negative(size.value);
    shape_.data[axis] = size.value;
  }
  [[gnu::cold]] void Negative(std::int64_t size) { op_.Break(absl::StrCat("would have the negative size ", size)); }
  void SetAll(Numbers sizes) {
    for (std::size_t axis = 0; axis < shape_.size; ++axis) Set(axis, sizes[axis]);
  }
  void Append(Size size) { Set(next_++, size); }
  void AppendAllBut(Numbers sizes, Numbers left_out, Numbers also_left_out = {}) {
    for (std::int64_t axis = 0; axis < static_cast<std::int64_t>(sizes.size); ++axis) {
      if (!left_out.Has(axis) && !also_left_out.Has(axis)) Append(sizes[axis]);
    }
  }

  void Concatenate() {
    const std::size_t joined = op_.Integer("dimension", 0);
    Size total = 0;
    for (std::size_t i = 0; i < op_.instruction.operand_count; ++i) total = total + ShapeOf(i)[joined];
    for (std::size_t axis = 0; axis < shape_.size; ++axis) Set(axis, axis == joined ? total : ShapeOf(0)[axis]);
  }

  void Slice(Numbers start, Numbers limit, Numbers strides) {
    const Numbers lengths = op_.Addend(2, 1);  // A slice may start where the data says, and have a known length.
    for (std::size_t axis = 0; axis < shape_.size; ++axis) {
      const Size length = axis < lengths.size ? lengths[axis] : Size(limit[axis]) - start[axis];
      Set(axis, FloorDivide(length + strides[axis] - 1, strides[axis]));
    }
  }

  void Pad(Numbers low, Numbers high, Numbers interior) {
    for (std::size_t axis = 0; axis < shape_.size; ++axis) {
      Set(axis, Dilated(ShapeOf(0)[axis], Size(interior[axis]) + 1) + low[axis] + high[axis]);
    }
  }

  void ReduceWindow(Numbers extents, const Window& window) {
    for (std::size_t axis = 0; axis < shape_.size; ++axis)
      Set(axis, window.Count(axis, ShapeOf(0)[axis], extents[axis]));
  }

  void Dot() {
    const bool is_v2 = op_.instruction.kind == OpKind::kDotV2;
    const Numbers batching = op_.List("lhs_batching_dimensions", is_v2 ? 2 : 0);
    const Numbers left = op_.List("lhs_contracting_dimensions", is_v2 ? 4 : 1);
    const Numbers right = op_.List("rhs_contracting_dimensions", is_v2 ? 10 : 4);
    for (std::size_t i = 0; i < left.size; ++i) {
      const std::int64_t a = ShapeOf(0)[left[i]], b = ShapeOf(1)[right[i]];
      if (Conflict(a, b)) op_.Break(absl::StrCat("would contract the sizes ", a, " and ", b));
    }
    if (!op_.Operand(0).ranked) return;
    for (const std::int64_t axis : batching) Append(ShapeOf(0)[axis]);
    AppendAllBut(ShapeOf(0), batching, left);
    AppendAllBut(ShapeOf(1), op_.List("rhs_batching_dimensions", is_v2 ? 8 : 3), right);
  }

  void Gather(Numbers slice_sizes) {
    const bool has_batching = op_.store.tables().ops()[op_.instruction.name].name.ends_with("_v2");
    const Numbers batching = has_batching ? op_.List("operand_batching_dims", 4) : Numbers();
    const Numbers collapsed = op_.List("collapsed_slice_dims", 0);
    const Numbers offsets = op_.List("offset_dims", 3);
    const std::int64_t index_axis = op_.Integer("index_vector_dim", 1);
    std::int64_t of_slice = 0, of_indices = 0;
    for (std::int64_t axis = 0; axis < static_cast<std::int64_t>(shape_.size); ++axis) {
      if (offsets.Has(axis)) {
        while (collapsed.Has(of_slice) || batching.Has(of_slice)) ++of_slice;
        Append(slice_sizes[of_slice++]);
      } else {
        if (of_indices == index_axis) ++of_indices;
        Append(ShapeOf(1)[of_indices++]);
      }
    }
  }

  /// `rhs_dilation` is that attribute's position, which depends on whether `padding` comes before it.
  void Convolution(Numbers padding, std::size_t rhs_dilation) {
    const Numbers input = ShapeOf(0), kernel = ShapeOf(1);
    Set(op_.Integer("output_batch_dimension", 9),
        FloorDivide(input[op_.Integer("input_batch_dimension", 2)], op_.Integer("batch_group_count", 0)));
    Set(op_.Integer("output_feature_dimension", 10), kernel[op_.Integer("kernel_output_feature_dimension", 6)]);
    const Window window{op_.List("window_strides", rhs_dilation + 2), op_.List("lhs_dilation", 8),
                        op_.List("rhs_dilation", rhs_dilation), padding};
    const Numbers input_axes = op_.List("input_spatial_dimensions", 4);
    const Numbers kernel_axes = op_.List("kernel_spatial_dimensions", 7);
    const Numbers output_axes = op_.List("output_spatial_dimensions", 11);
    for (std::size_t i = 0; i < output_axes.size; ++i) {
      Set(output_axes[i], window.Count(i, input[input_axes[i]], kernel[kernel_axes[i]]));
    }
  }

  void CustomCall() {
    const bytecode::Tables& tables = op_.store.tables();
    const Numbers shape_operands =
        op_.store.Elements(bytecode::FindItem(tables, op_.instruction.dictionary, "indices_of_shape_operands"));
    if (shape_operands.size > 0) return SetAll(op_.SizesIn(shape_operands[result_]));
    const std::string_view target = bytecode::CustomCallTarget(tables, op_.Fields());
    if (target == "stablehlo.dynamic_reduce_window") {
      const std::size_t first = 2 * op_.instruction.result_count;  // After the inputs and their initial values.
      ReduceWindow(op_.SizesIn(first),
                   {op_.SizesIn(first + 1), op_.SizesIn(first + 2), op_.SizesIn(first + 3), op_.SizesIn(first + 4)});
    } else if (target == "stablehlo.dynamic_top_k") {
      for (std::size_t axis = 0; axis < shape_.size; ++axis)
        Set(axis, axis + 1 == shape_.size ? op_.SizesIn(1)[0] : ShapeOf(0)[axis]);
    } else if (target == "stablehlo.dynamic_rng_bit_generator") {
      SetAll(result_ == 0 ? ShapeOf(0) : op_.SizesIn(1));
    } else if (target.starts_with("mhlo.") || target == "Sharding") {
      SetAll(ShapeOf(0));  // The one size that `mhlo.topk` changes is in its type.
    }
  }

  const OpView& op_;
  std::size_t result_;
  Numbers shape_;
  std::size_t next_ = 0;
};

/// `declared`, with its unknown sizes taken from `found`.
inline Numbers Refined(Store& store, Numbers declared, Numbers found) {
  if (declared.size != found.size || !store.Spend(declared.size)) return declared;
  const auto adds_nothing = [](std::int64_t given, std::int64_t size) { return given == kUnknown || given == size; };
  if (std::equal(declared.begin(), declared.end(), found.begin(), adds_nothing)) return found;
  const Numbers shape = store.Copy(declared);
  for (std::size_t axis = 0; axis < shape.size; ++axis) {
    if (shape.data[axis] == kUnknown) shape.data[axis] = found.data[axis];
  }
  return shape;
}

/// An operand of lower rank is a scalar, such as the predicate of a `select`.
inline Numbers ElementwiseShape(const OpView& op, Numbers shape) {
  for (std::size_t i = 0; i < op.instruction.operand_count; ++i) {
    const Numbers other = op.Operand(i).shape;
    if (other.size != shape.size || other.data == shape.data) continue;
    shape = Refined(op.store, shape, other);
    if (shape.data == other.data || !op.store.Spend(shape.size)) continue;
    for (std::size_t axis = 0; axis < shape.size; ++axis) {
      if (Conflict(shape[axis], other[axis]))
        op.Break(absl::StrCat("would combine the sizes ", shape[axis], " and ", other[axis]));
    }
  }
  return shape;
}

inline void CheckReshape(const OpView& op, Numbers shape) {
  const auto count = [](Numbers sizes) {
    Size product = 1;
    for (const std::int64_t size : sizes) product = product * size;
    return product;
  };
  const Size before = count(op.Operand(0).shape), after = count(shape);
  if (op.Operand(0).ranked && Conflict(before, after))
    op.Break(absl::StrCat("would turn ", before.value, " elements into ", after.value));
}

/// Requires: `type` leaves a size open. The result is empty if the allowance has run out.
inline Numbers ResultShape(const OpView& op, std::size_t result, const TensorType& type) {
  const OpKind kind = op.instruction.kind;
  // A rule may read all of its first operand's sizes, or for a dot its second's too, however many results there are.
  if (!op.store.Spend(type.value.shape.size + op.Operand(0).shape.size + op.Operand(1).shape.size)) return {};
  if (IsElementwise(kind)) return ElementwiseShape(op, type.value.shape);
  const Numbers shape = op.store.Copy(type.value.shape);
  ShapeRules(op, result, shape).Apply();
  if (kind == OpKind::kDynamicReshape) CheckReshape(op, shape);
  return shape;
}

}  // namespace xjit::detail::shapes
