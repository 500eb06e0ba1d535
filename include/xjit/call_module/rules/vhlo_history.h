// The StableHLO version that brought each VHLO op and attribute. The types are in codes.h.
#pragma once

#include <xjit/call_module/summary.h>

#include <algorithm>
#include <optional>
#include <string_view>

namespace xjit::detail {

inline constexpr StablehloVersion kOldestStablehlo = {0, 9, 0};
/// The tables are complete up to here.
inline constexpr StablehloVersion kNewestStablehlo = {1, 20, 0};
inline constexpr StablehloVersion kVhloPropertiesSince = {0, 15, 0};
inline constexpr StablehloVersion kTypedFfiSince = {1, 3, 0};  ///< And a dictionary as `backend_config`.

struct VhloFeature {
  std::string_view name;
  StablehloVersion since = kOldestStablehlo;
};

// clang-format off
inline constexpr VhloFeature kVhloOps[] = {
    {"abs_v1"}, {"add_v1"}, {"after_all_v1"}, {"all_gather_v1"}, {"all_gather_v2", {1, 5, 0}}, {"all_reduce_v1"},
    {"all_reduce_v2", {1, 5, 0}}, {"all_to_all_v1"}, {"all_to_all_v2", {1, 5, 0}}, {"and_v1"},
    {"async_done_v1", {1, 15, 0}}, {"async_start_v1", {1, 15, 0}}, {"atan2_v1"}, {"batch_norm_grad_v1"},
    {"batch_norm_inference_v1"}, {"batch_norm_training_v1"}, {"bitcast_convert_v1"}, {"broadcast_in_dim_v1"},
    {"broadcast_v1"}, {"call_v1"}, {"case_v1"}, {"cbrt_v1"}, {"cbrt_v2", {1, 10, 0}}, {"ceil_v1"}, {"cholesky_v1"},
    {"clamp_v1"}, {"collective_broadcast_v1", {0, 16, 0}}, {"collective_broadcast_v2", {1, 20, 0}},
    {"collective_permute_v1"}, {"collective_reduce_v1", {1, 19, 0}}, {"compare_v1"}, {"complex_v1"},
    {"composite_v1", {0, 19, 0}}, {"composite_v2", {1, 14, 0}}, {"concatenate_v1"}, {"constant_v1"}, {"convert_v1"},
    {"convolution_v1"}, {"cosine_v1"}, {"cosine_v2", {1, 10, 0}}, {"count_leading_zeros_v1"}, {"create_token_v1"},
    {"cross-replica-sum_v1"}, {"custom_call_v1"}, {"custom_call_v2", {1, 18, 0}}, {"divide_v1"}, {"dot_general_v1"},
    {"dot_general_v2", {1, 6, 0}}, {"dot_v1"}, {"dynamic_broadcast_in_dim_v1"}, {"dynamic_conv_v1"},
    {"dynamic_conv_v2", {0, 20, 0}}, {"dynamic_gather_v1"}, {"dynamic_gather_v2", {1, 1, 0}}, {"dynamic_iota_v1"},
    {"dynamic_pad_v1"}, {"dynamic_reshape_v1"}, {"dynamic_slice_v1"}, {"dynamic_update_slice_v1"}, {"einsum_v1"},
    {"exponential_minus_one_v1"}, {"exponential_minus_one_v2", {1, 10, 0}}, {"exponential_v1"},
    {"exponential_v2", {1, 9, 0}}, {"fft_v1"}, {"floor_v1"}, {"func_v1"}, {"gather_v1"}, {"gather_v2", {1, 1, 0}},
    {"get_dimension_size_v1"}, {"get_tuple_element_v1"}, {"if_v1"}, {"imag_v1"}, {"infeed_v1"}, {"iota_v1"},
    {"is_finite_v1"}, {"log_plus_one_v1"}, {"log_plus_one_v2", {1, 10, 0}}, {"log_v1"}, {"log_v2", {1, 10, 0}},
    {"logistic_v1"}, {"logistic_v2", {1, 10, 0}}, {"map_v1"}, {"maximum_v1"}, {"minimum_v1"}, {"multiply_v1"},
    {"negate_v1"}, {"not_v1"}, {"optimization_barrier_v1"}, {"or_v1"}, {"outfeed_v1"}, {"pad_v1"}, {"partition_id_v1"},
    {"popcnt_v1"}, {"power_v1"}, {"real_dynamic_slice_v1"}, {"real_v1"}, {"recv_v1"}, {"recv_v2", {1, 12, 0}},
    {"reduce_precision_v1"}, {"reduce_scatter_v1"}, {"reduce_v1"}, {"reduce_window_v1"}, {"remainder_v1"},
    {"replica_id_v1"}, {"reshape_v1"}, {"return_v1"}, {"reverse_v1"}, {"rng_bit_generator_v1"}, {"rng_v1"},
    {"round_nearest_afz_v1"}, {"round_nearest_even_v1"}, {"rsqrt_v1"}, {"rsqrt_v2", {1, 10, 0}}, {"scatter_v1"},
    {"scatter_v2", {1, 1, 0}}, {"select_and_scatter_v1"}, {"select_v1"}, {"send_v1"}, {"send_v2", {1, 12, 0}},
    {"set_dimension_size_v1"}, {"shift_left_v1"}, {"shift_right_arithmetic_v1"}, {"shift_right_logical_v1"},
    {"sign_v1"}, {"sine_v1"}, {"sine_v2", {1, 10, 0}}, {"slice_v1"}, {"sort_v1"}, {"sqrt_v1"}, {"sqrt_v2", {1, 10, 0}},
    {"subtract_v1"}, {"tan_v1", {1, 4, 0}}, {"tan_v2", {1, 10, 0}}, {"tanh_v1"}, {"tanh_v2", {1, 10, 0}},
    {"torch_index_select_v1"}, {"transpose_v1"}, {"triangular_solve_v1"}, {"tuple_v1"}, {"unary_einsum_v1"},
    {"uniform_dequantize_v1"}, {"uniform_quantize_v1"}, {"while_v1"}, {"xor_v1"},
};
// clang-format on
static_assert(std::ranges::is_sorted(kVhloOps, {}, &VhloFeature::name));

constexpr std::optional<StablehloVersion> VhloOpSince(std::string_view name) {
  const VhloFeature* op = std::ranges::lower_bound(kVhloOps, name, {}, &VhloFeature::name);
  return op != std::end(kVhloOps) && op->name == name ? std::optional(op->since) : std::nullopt;
}

/// Attribute codes below this are as old as VHLO. The later ones follow, in order.
inline constexpr int kFirstLaterVhloAttribute = 19;
inline constexpr VhloFeature kLaterVhloAttributes[] = {
    {"result_accuracy_mode", {1, 9, 0}},
    {"result_accuracy", {1, 9, 0}},
    {"sub_axis_info", {1, 16, 0}},
    {"axis_ref", {1, 16, 0}},
    {"replica_group_mesh_axes", {1, 16, 0}},
    {"mesh_axis", {1, 16, 0}},
    {"mesh", {1, 16, 0}},
};

}  // namespace xjit::detail
