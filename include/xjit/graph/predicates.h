// Ready-made predicates for the rules of the graph passes.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/status/status.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace xjit {
namespace detail {

/// Fails if a ready-made predicate among `predicates` was made for another graph. A user's own cannot be checked.
template <Graph G, class... Predicates>
absl::Status CheckPredicates(const G& graph, const Predicates&... predicates) {
  [[maybe_unused]] const auto check = [&](const auto& predicate) {
    if constexpr (requires { predicate.CheckMadeFor(graph); }) {
      return predicate.CheckMadeFor(graph);
    } else {
      return absl::OkStatus();
    }
  };
  return detail::FirstError({check(predicates)...});
}

template <Graph G>
struct HasOp {
  const G* graph;
  absl::flat_hash_set<std::string> ops;

  bool operator()(NodeId node, auto...) const {
    return ops.contains(detail::AbslView(GraphTraits<G>::Op(*graph, node)));
  }

  /// A copy of the graph will do, since it gives the same answers.
  template <Graph Other>
  absl::Status CheckMadeFor(const Other& other) const {
    if constexpr (std::same_as<G, Other>) {
      if (graph == &other) return absl::OkStatus();
    }
    const std::size_t count = GraphTraits<G>::NodeCount(*graph);
    bool same = count == static_cast<std::size_t>(GraphTraits<Other>::NodeCount(other));
    for (NodeId node = 0; same && node < count; ++node) {
      same =
          std::string_view(GraphTraits<G>::Op(*graph, node)) == std::string_view(GraphTraits<Other>::Op(other, node));
    }
    if (same) return absl::OkStatus();
    return detail::GraphFailure(GraphError::kOtherGraph, "a rule's OpIs was made for another graph");
  }
};

struct InNodeSet {
  absl::flat_hash_set<NodeId> nodes;

  bool operator()(NodeId node, auto...) const { return nodes.contains(node); }

  template <Graph G>
  absl::Status CheckMadeFor(const G& graph) const {
    const std::size_t count = GraphTraits<G>::NodeCount(graph);
    const auto highest = std::max_element(nodes.begin(), nodes.end());
    if (highest == nodes.end() || *highest < count) return absl::OkStatus();
    return detail::GraphFailure(GraphError::kOtherGraph, "a rule's NodeIn names node ", *highest,
                                ", but the graph has ", count, " nodes");
  }
};

enum class Quantifier { kAny, kAll, kNone };

template <Quantifier kQuantifier, class... Predicates>
struct Combination {
  std::tuple<Predicates...> parts;

  constexpr bool operator()(auto... arguments) const {
    const auto evaluate = [&](const Predicates&... each) -> bool {
      if constexpr (kQuantifier == Quantifier::kAll) {
        return (each(arguments...) && ...);
      } else {
        return (each(arguments...) || ...);
      }
    };
    return std::apply(evaluate, parts) != (kQuantifier == Quantifier::kNone);
  }

  template <Graph G>
  absl::Status CheckMadeFor(const G& graph) const {
    return std::apply([&](const Predicates&... each) { return detail::CheckPredicates(graph, each...); }, parts);
  }
};

}  // namespace detail

struct Always {
  constexpr bool operator()(auto...) const { return true; }
};
struct Never {
  constexpr bool operator()(auto...) const { return false; }
};

/// Holds for a node whose op is one of `ops`, whatever further arguments it is given. Borrows `graph`.
template <Graph G>
auto OpIs(const G& graph, std::initializer_list<std::string> ops) {
  return detail::HasOp<G>{&graph, absl::flat_hash_set<std::string>(ops)};
}
/// A temporary graph would be gone before the predicate is used.
template <Graph G>
void OpIs(const G&& graph, std::initializer_list<std::string> ops) = delete;

/// Holds for the listed nodes.
inline auto NodeIn(const std::vector<NodeId>& nodes) { return detail::InNodeSet{{nodes.begin(), nodes.end()}}; }

/// Holds for input number `index` of any node.
constexpr auto InputIs(std::size_t index) {
  return [index](NodeId, std::size_t input) { return input == index; };
}

template <class... Predicates>
constexpr auto AnyOf(Predicates... predicates) {
  return detail::Combination<detail::Quantifier::kAny, Predicates...>{{std::move(predicates)...}};
}

template <class... Predicates>
constexpr auto AllOf(Predicates... predicates) {
  return detail::Combination<detail::Quantifier::kAll, Predicates...>{{std::move(predicates)...}};
}

template <class Predicate>
constexpr auto Not(Predicate predicate) {
  return detail::Combination<detail::Quantifier::kNone, Predicate>{{std::move(predicate)}};
}

}  // namespace xjit
