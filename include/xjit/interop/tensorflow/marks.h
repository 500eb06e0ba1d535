// The few attributes that the passes look for on every node, found in one walk and kept as bits.
#pragma once

#include <xjit/core/detail/algorithm.h>
#include <xjit/interop/tensorflow/messages.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace xjit::detail::tf {

enum Marks : std::uint16_t {
  kColocated = 1,        // Has `_class`.
  kNamesFunction = 2,    // In some attribute.
  kPinned = 4,           // Has `_grappler_do_not_remove`.
  kInPlace = 8,          // An attribute tells it to write an input.
  kPlaced = 16,          // Asks for a device.
  kIrregular = 32,       // Passes or takes a whole list as one input, so the positions of its tensors are unknown.
  kClustered = 64,       // Has one of kClusterAttrs.
  kResourceTyped = 128,  // Some attribute is the type of resource handles.
  kInJitScope = 256,     // Has kJitAttr.
};

/// A jit scope sets this to whether its nodes are to be compiled.
inline constexpr std::string_view kJitAttr = "_XlaCompile";

/// The attributes that put a node in a cluster. Where it has both, the first counts.
inline constexpr std::array<std::string_view, 2> kClusterAttrs = {"_xla_compile_id", "_XlaCluster"};

/// All but kIrregular, which takes the graph to tell.
template <class NodeDef>
int MarksOf(const NodeDef& node) {
  int marks = node.device().empty() ? 0 : kPlaced;
  for (const auto& entry : node.attr()) {
    const std::string_view key = entry.first;
    const auto& value = entry.second;
    if (value.has_func() || (value.has_list() && value.list().func_size() > 0)) marks |= kNamesFunction;
    if (static_cast<int>(value.type()) == kResource ||
        (value.has_list() && detail::Contains(value.list().type(), kResource))) {
      marks |= kResourceTyped;
    }
    if (key == "_class") marks |= kColocated;
    if (key == kClusterAttrs[0] || key == kClusterAttrs[1]) marks |= kClustered;
    if (key == kJitAttr) marks |= kInJitScope;
    if (key == "_grappler_do_not_remove" && value.b()) marks |= kPinned;
    if ((key == "inplace" || key == "in_place") && value.b()) marks |= kInPlace;
  }
  return marks;
}

}  // namespace xjit::detail::tf
