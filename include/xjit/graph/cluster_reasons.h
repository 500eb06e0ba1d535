// Why clustering left a node out, or kept two apart.
#pragma once

#include <xjit/graph/graph.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace xjit {

/// Why a node is in no cluster.
enum class Exclusion : std::uint8_t {
  kNone,
  kUnsupported,
  kControlFlow,       ///< It is dataflow control flow or an end of a back edge, or it holds a region.
  kDeviceConflict,    ///< Its request conflicts with those of its variables, their users, or its colocation group.
  kComputesConstant,  ///< The compiler needs its value as a constant, and that value depends on data.
  kNotWorthIt,        ///< Its cluster was worth less than `min_worth`.
};

/// "not supported".
constexpr std::string_view NameOf(Exclusion exclusion) {
  switch (exclusion) {
    case Exclusion::kNone:
      break;
    case Exclusion::kUnsupported:
      return "not supported";
    case Exclusion::kControlFlow:
      return "control flow";
    case Exclusion::kDeviceConflict:
      return "conflicting devices";
    case Exclusion::kComputesConstant:
      return "computes a compile-time constant from data";
    case Exclusion::kNotWorthIt:
      return "too little to be worth a launch";
  }
  return "none";
}

/// Why two nodes do not share a cluster. Where several causes hold, it has the first.
struct Separation {
  enum Cause : std::uint8_t {
    kNone,     ///< They do share one.
    kLeftOut,  ///< `path` is the one that is in no cluster.
    kGiven,    ///< `path` is the one whose cluster came from the rules.
    kLoops,
    kConditions,  ///< One can run when the other does not, or they are in different regions.
    kScopes,
    kDevices,
    kCycle,          ///< `path` leads from one cluster to the other through something else.
    kWriteThenRead,  ///< `path` is a write, the edge between the clusters, and a read.
    kSize,
    kUnconnected,  ///< Neither cluster waits for the other.
    kMissed,       ///< They could be joined; the search is linear, and not exhaustive.
  };
  Cause cause = kNone;
  std::vector<NodeId> path = {};
};

}  // namespace xjit
