// One XlaCallModule call: a module, the op's attributes, and what is known of its inputs.
#pragma once

#include <xjit/call_module/input.h>
#include <xjit/call_module/module_bytes.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace xjit {

struct CallOutputs {
  std::vector<std::string> dtypes = {};   ///< `Tout`
  std::vector<PartialShape> shapes = {};  ///< `Sout`
};

/// An optional that is left empty is taken to suit the module. With no `version` the module counts as bare: the
/// attributes that are left at their defaults are then unknown, not empty.
struct ModuleCall {
  ModuleBytes module = {};
  std::optional<std::int64_t> version = {};
  std::vector<std::string> platforms = {};
  std::vector<std::string> disabled_checks = {};
  std::vector<std::string> dim_args_spec = {};
  std::vector<std::string> function_list = {};
  bool has_token_input_output = false;
  bool use_shardy_partitioner = false;
  std::optional<std::vector<CallInput>> inputs = {};  ///< `Tin`, with the shapes that will be passed.
  std::optional<CallOutputs> outputs = {};
  /// Whether the caller has fixed every size, even if `inputs` lacks some: they could not be followed to this call. An
  /// assertion that needs one of them then makes the verdict unknown.
  bool sizes_are_fixed = false;
  /// The results as a jax.export gives them, such as "float32[2*b,4]". They supply sizes that the module does not.
  std::vector<std::string> symbolic_outputs = {};
};

}  // namespace xjit
