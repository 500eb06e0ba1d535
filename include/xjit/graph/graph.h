// The graph concept: how the passes see a user's graph, without copying it.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/core/status.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace xjit {

/// Nodes are numbered from 0, in any order.
using NodeId = std::uint32_t;
inline constexpr NodeId kNoNode = std::numeric_limits<NodeId>::max();

/// Names a list of nodes that another node holds, such as a branch or a loop's body. Any distinct numbers will do.
using RegionId = std::uint32_t;

/// One output of a node.
struct Value {
  NodeId node = kNoNode;
  std::uint32_t port = 0;

  friend constexpr auto operator<=>(Value, Value) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, Value value) {
    return Hash::combine(std::move(hash), std::uint64_t{value.node} << 32 | value.port);
  }
};

/// Specialize this for your graph type, with these static functions:
///
///   NodeCount(graph)              how many nodes there are
///   Inputs(graph, node)           a range of the `Value`s that the node reads, in order
///   Op(graph, node)               the name of its operation, as a string or a view of one
///   Name(graph, node)             its own name, likewise; for messages, and to order a launch's inputs
///
/// and, if your graphs have them:
///
///   ControlInputs(graph, node)    a range of the `NodeId`s that must run before it
///   IsBackEdge(graph, from, to)   whether what `to` takes from `from` comes from a loop's previous iteration
///   Region(graph, node)           the `RegionId` that it is in; each region's nodes are numbered in program order
///   Owner(graph, region)          the node that holds that region, or kNoNode for an outermost one
///   IsIsolated(graph, region)     whether the region may not use values from outside it
template <class G>
struct GraphTraits;

namespace detail {

template <class R, class T>
concept RangeOf = std::ranges::input_range<R> && std::convertible_to<std::ranges::range_reference_t<R>, T>;

}  // namespace detail

template <class G>
concept Graph = requires(const G& graph, NodeId node) {
  { GraphTraits<G>::NodeCount(graph) } -> std::convertible_to<std::size_t>;
  { GraphTraits<G>::Inputs(graph, node) } -> detail::RangeOf<Value>;
  { GraphTraits<G>::Op(graph, node) } -> std::convertible_to<std::string_view>;
  { GraphTraits<G>::Name(graph, node) } -> std::convertible_to<std::string_view>;
};

/// Why a graph was refused: `CauseOf<GraphError>(status)`.
enum class GraphError {
  kCycle,          ///< A cycle that no back edge breaks.
  kDanglingInput,  ///< An input that names no node.
  kDuplicateName,
  kUnknownName,  ///< An option names a node that the graph lacks.
  kMalformed,
  kTooLarge,
  kOtherGraph,  ///< A rule or a plan was made for another graph.
};

namespace detail {

template <>
struct CauseTraits<GraphError> {
  static constexpr char kPayloadKey[] = "xjit/GraphError";
};

template <class... Pieces>
absl::Status GraphFailure(GraphError cause, const Pieces&... pieces) {
  return detail::WithCause(absl::InvalidArgumentError(detail::Cat(pieces...)), cause);
}

inline constexpr std::size_t kMaxNodes = std::numeric_limits<std::int32_t>::max();

// The optional traits are detected by name where possible, so that one with the wrong signature fails to compile
// instead of being ignored.

template <Graph G, class Visit>
void ForEachControlInput(const G& graph, NodeId node, Visit visit) {
  using Traits = GraphTraits<G>;
  if constexpr (requires { &Traits::ControlInputs; } || requires { Traits::ControlInputs(graph, node); }) {
    for (const NodeId input : Traits::ControlInputs(graph, node)) visit(input);
  }
}

template <Graph G>
bool IsBackEdge(const G& graph, NodeId from, NodeId to) {
  using Traits = GraphTraits<G>;
  if constexpr (requires { &Traits::IsBackEdge; } || requires { Traits::IsBackEdge(graph, from, to); }) {
    return Traits::IsBackEdge(graph, from, to);
  } else {
    return false;
  }
}

/// Visits the producer of every input, data and control.
template <Graph G, class Visit>
void ForEachPredecessor(const G& graph, NodeId node, Visit visit) {
  for (const Value input : GraphTraits<G>::Inputs(graph, node)) visit(input.node);
  detail::ForEachControlInput(graph, node, visit);
}

template <Graph G>
std::string NodeName(const G& graph, NodeId node) {
  return std::string(GraphTraits<G>::Name(graph, node));
}

/// "Reshape r".
template <Graph G>
std::string OpAndName(const G& graph, NodeId node) {
  return absl::StrCat(std::string(GraphTraits<G>::Op(graph, node)), " ", detail::NodeName(graph, node));
}

}  // namespace detail
}  // namespace xjit
