// Sorts ops by the rule that gives their results' shapes or values.
#pragma once

#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/summary.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace xjit::detail::shapes {

enum class OpKind : std::uint8_t {
  // Element-wise ops whose integer values TensorFlow computes while it refines shapes.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kRemainder,
  kMinimum,
  kMaximum,
  kAnd,
  kOr,
  kSign,
  kCompare,
  kSelect,
  kClamp,
  kConvert,
  kElementwise,  ///< Any other element-wise op.
  // The other ops that have values.
  kConstant,
  kDimensionSize,
  kReshape,
  kBroadcast,
  kConcatenate,
  kSlice,
  // Ops that only have shapes.
  kLikeOperands,  ///< Each result has the shape of the operand in its position.
  kLikeSecondOperand,
  kBitcast,
  kDynamicIota,
  kDynamicBroadcast,
  kDynamicReshape,
  kDynamicSlice,
  kPad,
  kDynamicPad,
  kRng,
  kTranspose,  ///< From here to `kGatherV2`, a rule reads no operand's elements.
  kReduce,
  kReduceWindow,
  kDotV1,
  kDotV2,
  kGatherV1,
  kGatherV2,
  kDynamicGather,
  kConvolution,
  kDynamicConvolutionV1,
  kDynamicConvolutionV2,
  kCustomCall,
  // Structure.
  kBlockArguments,  ///< No op: it stands for the start of a region.
  kFunction,
  kCall,
  kComposite,
  kBranch,
  kWhile,
  kReturn,
  kOther,  ///< Its results have the sizes that their types give, and no more.
};

constexpr bool IsElementwise(OpKind kind) { return kind <= OpKind::kElementwise; }

struct KindOfOp {
  std::string_view name;  ///< With a version only where the versions differ.
  OpKind kind = OpKind::kElementwise;
};

// clang-format off
inline constexpr auto kKindsOfOps = [] {
  using enum OpKind;
  return std::to_array<KindOfOp>({
      {"abs"}, {"add", kAdd}, {"and", kAnd}, {"atan2"}, {"bitcast_convert", kBitcast},
      {"broadcast_in_dim", kBroadcast}, {"case", kBranch}, {"cbrt"}, {"ceil"}, {"cholesky", kLikeOperands},
      {"clamp", kClamp}, {"compare", kCompare}, {"complex"}, {"concatenate", kConcatenate}, {"constant", kConstant},
      {"convert", kConvert}, {"convolution", kConvolution}, {"cosine"}, {"count_leading_zeros"}, {"divide", kDivide},
      {"dot_general_v1", kDotV1}, {"dot_general_v2", kDotV2}, {"dynamic_broadcast_in_dim", kDynamicBroadcast},
      {"dynamic_conv_v1", kDynamicConvolutionV1}, {"dynamic_conv_v2", kDynamicConvolutionV2},
      {"dynamic_gather", kDynamicGather}, {"dynamic_iota", kDynamicIota}, {"dynamic_pad", kDynamicPad},
      {"dynamic_reshape", kDynamicReshape}, {"dynamic_update_slice", kLikeOperands}, {"exponential"},
      {"exponential_minus_one"}, {"fft", kLikeOperands}, {"floor"}, {"gather_v1", kGatherV1}, {"gather_v2", kGatherV2},
      {"get_dimension_size", kDimensionSize}, {"if", kBranch}, {"imag"}, {"is_finite"}, {"log"}, {"log_plus_one"},
      {"logistic"}, {"map"}, {"maximum", kMaximum}, {"minimum", kMinimum}, {"multiply", kMultiply}, {"negate"}, {"not"},
      {"optimization_barrier", kLikeOperands}, {"or", kOr}, {"pad", kPad}, {"popcnt"}, {"power"}, {"real"},
      {"real_dynamic_slice", kDynamicSlice}, {"reduce", kReduce}, {"reduce_precision"}, {"reduce_window", kReduceWindow},
      {"remainder", kRemainder}, {"reshape", kReshape}, {"reverse"}, {"rng", kRng}, {"round_nearest_afz"},
      {"round_nearest_even"}, {"rsqrt"}, {"scatter", kLikeOperands}, {"select", kSelect},
      {"select_and_scatter", kLikeOperands}, {"shift_left"}, {"shift_right_arithmetic"}, {"shift_right_logical"},
      {"sign", kSign}, {"sine"}, {"slice", kSlice}, {"sort", kLikeOperands}, {"sqrt"}, {"subtract", kSubtract}, {"tan"},
      {"tanh"}, {"transpose", kTranspose}, {"triangular_solve", kLikeSecondOperand}, {"uniform_dequantize"},
      {"uniform_quantize"}, {"while", kWhile}, {"xor"},
  });
}();
// clang-format on
static_assert(std::ranges::is_sorted(kKindsOfOps, {}, &KindOfOp::name));

inline OpKind KindOf(const ModuleOp& op) {
  using bytecode::Role;
  const auto [role, dialect] = bytecode::RoleOf(op);
  if (role == Role::kFunction) return OpKind::kFunction;
  if (role == Role::kCall) return OpKind::kCall;
  if (role == Role::kComposite) return OpKind::kComposite;
  if (role == Role::kCustomCall) return OpKind::kCustomCall;
  if (op.name == "return" || op.name == "return_v1") return OpKind::kReturn;
  if (op.name == "unrealized_conversion_cast" || op.name == "sharding_constraint") return OpKind::kLikeOperands;
  if (dialect != bytecode::Dialect::kVhlo) return OpKind::kOther;  // Only VHLO's attributes have a fixed layout.
  for (const std::string_view name : {bytecode::Unversioned(op.name), op.name}) {
    const auto found = std::ranges::lower_bound(kKindsOfOps, name, {}, &KindOfOp::name);
    if (found != kKindsOfOps.end() && found->name == name) return found->kind;
  }
  return OpKind::kOther;
}

}  // namespace xjit::detail::shapes
