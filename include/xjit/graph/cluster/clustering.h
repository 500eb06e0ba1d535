// What a cluster plan holds.
#pragma once

#include <xjit/graph/cluster_reasons.h>
#include <xjit/graph/detail/deadness.h>
#include <xjit/graph/detail/graph_stamp.h>
#include <xjit/graph/detail/node_lists.h>
#include <xjit/graph/effect.h>
#include <xjit/graph/encapsulate/clusters.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace xjit::detail {

struct ClusterFacts {
  bool given = false;
  Deadness::When when = {};
  RegionId region = 0;
  std::string scope = {};
};

struct Clustering {
  GraphStamp stamp;
  Clusters clusters;
  std::vector<ClusterFacts> facts;    ///< By cluster.
  std::vector<Exclusion> exclusions;  ///< By node.
  std::vector<Effect> effects;        ///< By node.
  NodeLists waits_for;                ///< Of a WaitGraph in which only the given clusters are contracted.
  std::size_t max_size;
  /// The devices of two clusters, in words, if they conflict.
  std::function<std::optional<std::pair<std::string, std::string>>(ClusterId, ClusterId)> conflicting_devices;
};

}  // namespace xjit::detail
