// Ready-made predicates for the rules of the graph passes.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <xjit/graph/graph.h>

#include <cstddef>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace xjit {

struct Always {
  constexpr bool operator()(auto...) const { return true; }
};
struct Never {
  constexpr bool operator()(auto...) const { return false; }
};

/// Holds for a node whose op is one of `ops`, whatever further arguments it is given. Borrows `graph`.
template <Graph G>
auto OpIs(const G& graph, std::initializer_list<std::string> ops) {
  return [&graph, set = absl::flat_hash_set<std::string>(ops)](NodeId node, auto...) {
    return set.contains(detail::AbslView(GraphTraits<G>::Op(graph, node)));
  };
}

/// Holds for the listed nodes.
inline auto NodeIn(const std::vector<NodeId>& nodes) {
  return [set = absl::flat_hash_set<NodeId>(nodes.begin(), nodes.end())](NodeId node, auto...) {
    return set.contains(node);
  };
}

/// Holds for input number `index` of any node.
constexpr auto InputIs(std::size_t index) {
  return [index](NodeId, std::size_t input) { return input == index; };
}

template <class... Predicates>
constexpr auto AnyOf(Predicates... predicates) {
  return [... each = std::move(predicates)](auto... arguments) -> bool { return (each(arguments...) || ...); };
}

template <class... Predicates>
constexpr auto AllOf(Predicates... predicates) {
  return [... each = std::move(predicates)](auto... arguments) -> bool { return (each(arguments...) && ...); };
}

template <class Predicate>
constexpr auto Not(Predicate predicate) {
  return [negated = std::move(predicate)](auto... arguments) -> bool { return !negated(arguments...); };
}

}  // namespace xjit
