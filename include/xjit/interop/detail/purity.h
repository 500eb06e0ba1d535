// Which of a model's functions and subgraphs are pure, with all that they run.
#pragma once

#include <xjit/graph/detail/node_lists.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace xjit::detail {

/// A node of the body `outer` calls or holds the body `inner`.
struct BodyNesting {
  std::uint32_t outer;
  std::uint32_t inner;
};

struct PureBodies {
  std::vector<bool> contains;        // By body.
  std::vector<std::uint32_t> order;  // Each after those that it runs.
};

/// `has_effect` says of each body whether one of its own nodes has one. The search starts from the bodies that run no
/// other, so a recursive function, and whatever calls one, is not pure.
inline PureBodies FindPureBodies(const std::vector<bool>& has_effect, const std::vector<BodyNesting>& nestings) {
  PureBodies pure{std::vector<bool>(has_effect.size()), {}};
  std::vector<std::size_t> unproven(has_effect.size());  // By body: its nestings that are not yet known to be pure.
  for (const BodyNesting nesting : nestings) ++unproven[nesting.outer];
  const NodeLists outers(has_effect.size(), [&](auto add) {
    for (const BodyNesting nesting : nestings) add(nesting.inner, nesting.outer);
  });
  const auto add_if_pure = [&](std::uint32_t body) {
    if (has_effect[body] || unproven[body] > 0) return;
    pure.contains[body] = true;
    pure.order.push_back(body);
  };
  for (std::uint32_t body = 0; body < has_effect.size(); ++body) add_if_pure(body);
  for (std::size_t done = 0; done < pure.order.size();) {  // The list grows meanwhile.
    const std::uint32_t inner = pure.order[done++];
    for (const std::uint32_t outer : outers[inner]) {
      --unproven[outer];
      add_if_pure(outer);
    }
  }
  return pure;
}

}  // namespace xjit::detail
