// The inputs and outputs that an op declares, and which of them a node's tensors belong to.
#pragma once

#include <xjit/interop/tensorflow/messages.h>

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

/// One declared input or output, which may stand for a list of tensors.
struct Argument {
  std::string_view name;
  std::string_view length_attr;  // Empty for a single tensor.
  std::string_view type;         // Empty if `length_attr` lists the types.
  bool passed_on = true;
  bool constant = false;
  bool only_shape = false;
  bool reference = false;
  bool handle = false;  // A reference or a resource.

  /// How many tensors it stands for in `node`, if the node says.
  template <class NodeDef>
  std::optional<std::size_t> Length(const NodeDef& node) const {
    if (length_attr.empty()) return 1;
    const auto* attr = tf::FindAttr(node, length_attr);
    if (attr != nullptr && attr->has_list()) return attr->list().type_size();
    if (attr != nullptr && attr->value_case() == attr->kI && attr->i() >= 0) return attr->i();
    return std::nullopt;
  }
};

/// The argument that tensor number `index` of `node` belongs to, and its place there. Null if that cannot be told.
template <class NodeDef>
std::pair<const Argument*, std::size_t> Locate(const std::vector<Argument>& arguments, const NodeDef& node,
                                               std::size_t index) {
  for (const Argument& argument : arguments) {
    const std::optional<std::size_t> length = argument.Length(node);
    if (!length) break;
    if (index < *length) return {&argument, index};
    index -= *length;
  }
  return {nullptr, 0};
}

template <class NodeDef>
const Argument* ArgumentAt(const std::vector<Argument>& arguments, const NodeDef& node, std::size_t index) {
  return tf::Locate(arguments, node, index).first;
}

}  // namespace xjit::detail::tf
