// What dedup must be told about a graph's operations.
#pragma once

#include <absl/hash/hash.h>
#include <xjit/graph/effect.h>
#include <xjit/graph/graph.h>
#include <xjit/graph/predicates.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit {

/// A type with `==` and an Abseil hash.
template <class T>
concept HashableAttributes = std::equality_comparable<T> && std::is_invocable_v<absl::Hash<T>, const T&>;

/// A graph whose traits also have `Attributes(graph, node)`: everything but the op and the inputs that decides what
/// the node computes. The floats in it are compared with their signs, so 0.0 and -0.0 differ.
template <class G>
concept DedupGraph =
    Graph<G> &&
    HashableAttributes<std::remove_cvref_t<decltype(GraphTraits<G>::Attributes(std::declval<const G&>(), NodeId{}))>>;

/// Why a node does not merge.
enum class Hold : std::uint8_t {
  kNone,
  kImpure,
  kKept,
  kWritten,        ///< One of its outputs may be written in place.
  kLoopCarried,    ///< It takes an input over a back edge.
  kVetoed,         ///< Only in `DedupPlan::HeldBack`, since a veto is about a pair.
  kReadsWritten,   ///< It reads a buffer that may be written, in a graph with a program order.
  kOwnsRegion,     ///< It holds a region, which its attributes do not describe.
  kFetched,        ///< Only in `DedupPlan::HeldBack`, since a fetched node can still absorb its twins.
  kRuntimeHazard,  ///< Merging it is right, but could lead a runtime or a converter to a wrong result.
};

/// "written in place".
constexpr std::string_view NameOf(Hold hold) {
  switch (hold) {
    case Hold::kNone:
      break;
    case Hold::kImpure:
      return "impure";
    case Hold::kKept:
      return "kept";
    case Hold::kWritten:
      return "written in place";
    case Hold::kLoopCarried:
      return "loop-carried";
    case Hold::kVetoed:
      return "vetoed";
    case Hold::kReadsWritten:
      return "reads a written buffer";
    case Hold::kOwnsRegion:
      return "holds a region";
    case Hold::kFetched:
      return "fetched";
    case Hold::kRuntimeHazard:
      return "runtime hazard";
  }
  return "none";
}

/// Which outputs of a node may share a buffer with one of its inputs: none (`false`), any (`true`), or one.
class Alias {
 public:
  constexpr Alias(bool any) : possible_(any) {}  // Implicit, so that a plain predicate will do.
  template <class T>
  Alias(T) = delete;  // A number is not taken for `true`: write Alias::Output(port).
  static constexpr Alias Output(std::uint32_t port) {
    Alias alias(true);
    alias.port_ = port;
    return alias;
  }

  constexpr bool possible() const { return possible_; }
  constexpr std::optional<std::uint32_t> only_port() const { return port_; }

 private:
  bool possible_;
  std::optional<std::uint32_t> port_;
};

/// Says that `to` may be the very buffer `from`, though no edge joins them: a call's argument and the function's
/// parameter, or the function's result and the call's output.
struct Flow {
  Value from;
  Value to;
};

namespace detail {

/// The default of a predicate that holds for every node that is not pure.
struct IfImpure {};

template <class P, class... Args>
concept PredicateOrIfImpure = std::same_as<P, IfImpure> || std::predicate<const P&, Args...>;

template <class P>
concept AliasPredicate = std::convertible_to<std::invoke_result_t<const P&, NodeId, std::size_t>, Alias>;

}  // namespace detail

/// `DedupRules{.pure = ..., .writes = ...}`. Only `pure` is required. The defaults of `writes`, `aliases`, `stores`,
/// `loads` and `order` assume the worst, so stating them can only add merges.
template <std::predicate<NodeId> Pure, std::predicate<NodeId> Commutative = Never,
          detail::PredicateOrIfImpure<NodeId, std::size_t> Writes = detail::IfImpure,
          detail::AliasPredicate Aliases = Always,
          detail::PredicateOrIfImpure<NodeId, std::size_t> Stores = detail::IfImpure,
          detail::PredicateOrIfImpure<NodeId> Loads = detail::IfImpure, std::predicate<NodeId> Keep = Never,
          std::predicate<NodeId, NodeId> Veto = Never, std::predicate<NodeId> Fetched = Never,
          std::predicate<NodeId> RegionsInAttributes = Never, std::predicate<NodeId> RuntimeHazard = Never>
struct DedupRules {
  /// (node): it has no effect, and its outputs depend only on its inputs, its attributes and what it `loads`.
  Pure pure;
  /// (node): the order of its inputs changes no bit of its outputs.
  Commutative commutative = {};
  /// (node, input): it may write that input's buffer in place, or the resource to which that input is a handle.
  Writes writes = {};
  /// (node, input): an `Alias`, or a bool, for the outputs that may share that input's buffer.
  Aliases aliases = {};
  /// (node, input): it may put that input's buffer, uncopied, in a variable, a queue or the like.
  Stores stores = {};
  /// (node): its outputs may be stored buffers. Where `stores` is `Never` there are none, unless this says otherwise.
  Loads loads = {};
  /// (node): the caller may feed it, so it is never removed and absorbs no other.
  Keep keep = {};
  /// (earlier, later): these two equal nodes must not become one. It is asked of every pair that would, so k equal
  /// nodes cost up to k^2 / 2 calls; what splits nodes into classes is cheaper in `Attributes`.
  Veto veto = {};
  /// (node): the caller fetches it and never feeds it, so it is never removed, but absorbs its twins: the later ones,
  /// and in a dataflow graph the earlier ones too.
  Fetched fetched = {};
  /// (node): its attributes describe the whole of the regions that it owns, and its inputs include every value that
  /// they use from outside. Only then can it merge, and its regions go with it.
  RegionsInAttributes regions_in_attributes = {};
  /// (node): merging it could mislead whatever optimizes or converts the graph afterwards, so it merges with nothing.
  RuntimeHazard runtime_hazard = {};
  std::vector<Flow> flows = {};
  ExecutionOrder order = ExecutionOrder::kProgram;
};

namespace detail {

template <class Rules, class Predicate, class... Arguments>
bool AskOrImpure(const Rules& rules, const Predicate& predicate, NodeId node, Arguments... arguments) {
  if constexpr (std::same_as<Predicate, IfImpure>) {
    return !rules.pure(node);
  } else {
    return predicate(node, arguments...);
  }
}

template <class Rules>
bool Loads(const Rules& rules, NodeId node) {
  if constexpr (std::same_as<decltype(rules.loads), IfImpure> && std::same_as<decltype(rules.stores), Never>) {
    return false;
  } else {
    return detail::AskOrImpure(rules, rules.loads, node);
  }
}

template <Graph G, class Rules>
absl::Status CheckDedupRules(const G& graph, const Rules& rules) {
  const std::size_t count = GraphTraits<G>::NodeCount(graph);
  for (const Flow& flow : rules.flows) {
    if (flow.from.node < count && flow.to.node < count) continue;
    return detail::GraphFailure(GraphError::kDanglingInput, "a flow joins nodes ", flow.from.node, " and ",
                                flow.to.node, ", but the graph has ", count, " nodes");
  }
  return detail::CheckPredicates(graph, rules.pure, rules.commutative, rules.writes, rules.aliases, rules.stores,
                                 rules.loads, rules.keep, rules.veto, rules.fetched, rules.regions_in_attributes,
                                 rules.runtime_hazard);
}

}  // namespace detail

}  // namespace xjit
