// What dedup must be told about a graph's operations.
#pragma once

#include <absl/hash/hash.h>
#include <xjit/graph/graph.h>
#include <xjit/graph/predicates.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

namespace xjit {

/// A graph whose traits also have `Attributes(graph, node)`: everything but the op and the inputs that decides what
/// the node computes, as any value that has `==` and an Abseil hash. Give floats as their bits, since 0.0 == -0.0.
template <class G>
concept DedupGraph = Graph<G> && requires(const G& graph, NodeId node) {
  { GraphTraits<G>::Attributes(graph, node) } -> std::equality_comparable;
  absl::Hash<std::remove_cvref_t<decltype(GraphTraits<G>::Attributes(graph, node))>>{};
};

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

/// `DedupRules{.pure = ..., .writes = ...}`. Only `pure` is required. The defaults of `writes`, `aliases`, `stores`
/// and `loads` assume the worst, so stating them can only add merges.
template <std::predicate<NodeId> Pure, std::predicate<NodeId> Commutative = Never,
          detail::PredicateOrIfImpure<NodeId, std::size_t> Writes = detail::IfImpure,
          detail::AliasPredicate Aliases = Always,
          detail::PredicateOrIfImpure<NodeId, std::size_t> Stores = detail::IfImpure,
          detail::PredicateOrIfImpure<NodeId> Loads = detail::IfImpure, std::predicate<NodeId> Keep = Never,
          std::predicate<NodeId, NodeId> Veto = Never>
struct DedupRules {
  /// (node): it has no effect, and two runs back to back give the same outputs. It may read mutable state.
  Pure pure;
  /// (node): the order of its inputs changes no bit of its outputs.
  Commutative commutative = {};
  /// (node, input): it may write that input's buffer in place.
  Writes writes = {};
  /// (node, input): an `Alias`, or a bool, for the outputs that may share that input's buffer.
  Aliases aliases = {};
  /// (node, input): it may put that input's buffer, uncopied, in a variable, a queue or the like.
  Stores stores = {};
  /// (node): its outputs may be buffers that any node stored.
  Loads loads = {};
  /// (node): the caller fetches or feeds it, so it is never removed and absorbs no other.
  Keep keep = {};
  /// (earlier, later): these two equal nodes must not become one. It is asked of every pair that would, so k equal
  /// nodes cost up to k^2 / 2 calls; what splits nodes into classes is cheaper in `Attributes`.
  Veto veto = {};
  std::vector<Flow> flows = {};
};

}  // namespace xjit
