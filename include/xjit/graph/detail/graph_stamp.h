// Telling whether a plan is used with the graph that it was made for.
#pragma once

#include <absl/hash/hash.h>
#include <absl/status/status.h>
#include <xjit/graph/graph.h>

#include <cstddef>
#include <string_view>

namespace xjit::detail {

/// A graph's size, and a hash of some evenly spaced nodes. It takes constant time, so every query can check it.
class GraphStamp {
 public:
  template <Graph G>
  explicit GraphStamp(const G& graph) : count_(GraphTraits<G>::NodeCount(graph)) {
    for (std::size_t node = 0; node < count_; node += count_ / kSampledNodes + 1) {
      hash_ = absl::HashOf(hash_, std::string_view(GraphTraits<G>::Op(graph, node)));
      std::size_t sampled = 0;
      for (const Value input : GraphTraits<G>::Inputs(graph, node)) {
        hash_ = absl::HashOf(hash_, input);
        if (++sampled == kSampledInputs) break;
      }
    }
  }

  /// Errors: kOtherGraph.
  template <Graph G>
  absl::Status Check(const G& graph) const {
    const GraphStamp other(graph);
    return other.count_ == count_ && other.hash_ == hash_ ? absl::OkStatus() : Mismatch();
  }

  absl::Status Mismatch() const {
    return detail::GraphFailure(GraphError::kOtherGraph, "the plan was made for another graph, of ", count_,
                                " nodes, or this one has changed since");
  }

 private:
  static constexpr std::size_t kSampledNodes = 64, kSampledInputs = 4;

  std::size_t count_;
  std::size_t hash_ = 0;
};

}  // namespace xjit::detail
