// Which nodes may be in a cluster at all.
#pragma once

#include <xjit/graph/cluster/device_groups.h>
#include <xjit/graph/cluster_reasons.h>
#include <xjit/graph/detail/dependences.h>
#include <xjit/graph/encapsulate/clusters.h>

#include <cstddef>
#include <vector>

namespace xjit::detail {

/// By node. A value depends on data if it comes from outside the clusters or from state, other than through a shape.
/// If the compiler needs such a value as a constant and computed it itself, it would need the data as constants too,
/// and compile again whenever they change. Computed outside, it is all that the launch is specialized on.
template <Graph G, class Rules>
std::vector<Exclusion> FindExclusions(const G& graph, const Rules& rules, const Dependences& dependences,
                                      const Clusters& given, DeviceGroups<typename Rules::Device>& devices) {
  std::vector<Exclusion> exclusions(dependences.order.size());
  std::vector<bool> depends_on_data(exclusions.size());
  for (const NodeId node : dependences.order) {
    if (given.Has(node)) {
      depends_on_data[node] = true;
      continue;
    }
    const bool steers = dependences.deadness.steers(node) || !dependences.regions.HeldBy(node).empty();
    exclusions[node] = steers                     ? Exclusion::kControlFlow
                       : !rules.supported(node)   ? Exclusion::kUnsupported
                       : !devices.Placeable(node) ? Exclusion::kDeviceConflict
                                                  : Exclusion::kNone;
    depends_on_data[node] = exclusions[node] != Exclusion::kNone || dependences.effects[node] != Effect::kNone;
    if (exclusions[node] != Exclusion::kNone) continue;
    std::size_t index = 0;
    for (const Value input : GraphTraits<G>::Inputs(graph, node)) {
      if (depends_on_data[input.node]) {
        if (!depends_on_data[node]) depends_on_data[node] = !rules.reads_only_shape(node, index);
        if (exclusions[input.node] == Exclusion::kNone && !given.Has(input.node) && rules.needs_constant(node, index)) {
          exclusions[input.node] = Exclusion::kComputesConstant;
        }
      }
      ++index;
    }
  }
  return exclusions;
}

}  // namespace xjit::detail
