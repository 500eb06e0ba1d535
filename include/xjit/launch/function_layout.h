// Which function is launched, and what each of its inputs is.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/core/detail/text.h>
#include <xjit/core/input_kind.h>
#include <xjit/launch/error.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace xjit {

/// Each list holds positions among the inputs, in ascending order. An input in neither `constants` nor `resources` is
/// an argument; one in both is a variable whose value the compiler needs.
struct FunctionLayout {
  std::string name = {};
  int inputs = 0;
  std::vector<int> constants = {};
  std::vector<int> resources = {};
  std::vector<int> read_only = {};  ///< The resources that it never updates, which launches can then share.
  /// Identifies the body: a version, or a hash. Configs that agree in it and in all else share executables. Without
  /// one, a config shares them only with its own copies.
  std::string fingerprint = {};
  std::map<std::string, std::string> attributes = {};
  bool has_ref_variables = false;  ///< The graph has TensorFlow 1 variables, whose buffers others write unlocked.
  bool must_compile = false;       ///< There is no fallback: every mode is strict, and declining is an error.

  /// A layout with one input of each of `kinds`, in order.
  static FunctionLayout FromKinds(std::string name, absl::Span<const InputKind> kinds);
};

namespace detail {

inline constexpr int kMaxInputs = 1 << 20;

constexpr bool IsConstant(InputKind kind) {
  return kind == InputKind::kConstant || kind == InputKind::kConstantResource;
}
constexpr bool IsResource(InputKind kind) {
  return kind == InputKind::kResource || kind == InputKind::kConstantResource;
}

struct InputRole {
  InputKind kind = InputKind::kArgument;
  bool writable = false;
};

/// "argument 2".
inline std::string InputLabel(InputKind kind, int index) { return detail::Cat(NameOf(kind), " ", index); }

inline absl::Status CheckIndexList(const char* list, const std::vector<int>& indices, int inputs) {
  int previous = -1;
  for (const int index : indices) {
    if (index < 0 || index >= inputs) {
      return detail::InvalidLaunch(LaunchError::kBadLayout, list, ": got index ", index, ", but there are ", inputs,
                                   " inputs");
    }
    if (index <= previous) {
      return detail::InvalidLaunch(LaunchError::kBadLayout, list, ": got ", index, " after ", previous,
                                   ", want ascending indices without repeats");
    }
    previous = index;
  }
  return absl::OkStatus();
}

inline absl::StatusOr<std::vector<InputRole>> InputRoles(const FunctionLayout& layout) {
  if (layout.name.empty()) return detail::InvalidLaunch(LaunchError::kBadLayout, "name is empty");
  if (layout.inputs < 0 || layout.inputs > kMaxInputs) {
    return detail::InvalidLaunch(LaunchError::kBadLayout, "got ", layout.inputs, " inputs, want 0 to ", kMaxInputs);
  }
  absl::Status status = detail::CheckIndexList("constants", layout.constants, layout.inputs);
  status.Update(detail::CheckIndexList("resources", layout.resources, layout.inputs));
  status.Update(detail::CheckIndexList("read_only", layout.read_only, layout.inputs));
  if (!status.ok()) return status;

  std::vector<InputRole> roles(layout.inputs);
  for (const int index : layout.resources) roles[index] = {InputKind::kResource, true};
  for (const int index : layout.constants) {
    roles[index].kind = detail::IsResource(roles[index].kind) ? InputKind::kConstantResource : InputKind::kConstant;
  }
  for (const int index : layout.read_only) {
    if (!detail::IsResource(roles[index].kind)) {
      return detail::InvalidLaunch(LaunchError::kBadLayout, "read_only: got ",
                                   detail::InputLabel(roles[index].kind, index), ", want a resource");
    }
    roles[index].writable = false;
  }
  return roles;
}

}  // namespace detail

inline FunctionLayout FunctionLayout::FromKinds(std::string name, absl::Span<const InputKind> kinds) {
  FunctionLayout layout{.name = std::move(name), .inputs = static_cast<int>(kinds.size())};
  for (int index = 0; index < layout.inputs; ++index) {
    if (detail::IsConstant(kinds[index])) layout.constants.push_back(index);
    if (detail::IsResource(kinds[index])) layout.resources.push_back(index);
  }
  return layout;
}

}  // namespace xjit
