// The conditions under which nodes of a dataflow graph run, in a form in which equal ones have equal numbers.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace xjit::detail {

/// A condition is a set of facts that all hold. It is a list with the latest choice first, and lists share their tails,
/// so entering or leaving a branch costs one step however deep it is nested. Conditions with one number are equal.
/// Those with two may be equal in ways that this does not see, which errs towards refusing a cluster.
class Conditions {
 public:
  using Id = std::uint32_t;
  static constexpr Id kAlways = 0;

  /// Something that comes out one of `sides` ways: a Switch's predicate, or whether a Merge runs.
  struct Choice {
    NodeId node;  // The first Switch or Merge that it was seen at.
    std::uint32_t sides;
  };
  /// The number of a choice, and the side that it took.
  using Fact = std::pair<std::uint32_t, std::uint32_t>;

  explicit Conditions(std::size_t max_steps) : steps_left_(max_steps) {}

  /// Whether the steps have run out, which makes every answer void.
  bool exhausted() const { return steps_left_ == 0; }
  const Choice& choice(Fact fact) const { return choices_[fact.first]; }

  /// That `predicate`, which `node` switches on, picks `side`.
  Id Takes(NodeId node, Value predicate, std::uint32_t sides, std::uint32_t side) {
    const auto [known, added] = predicates_.try_emplace(std::pair(predicate, sides), choices_.size());
    if (added) choices_.push_back({node, sides});
    return Prepend({known->second, side}, kAlways);
  }

  Id Both(Id a, Id b) {
    absl::InlinedVector<std::pair<std::pair<Id, Id>, Fact>, 8> heads;
    while (a != b && a != kAlways && b != kAlways && Step()) {
      const std::pair<Id, Id> key = std::minmax(a, b);
      if (const auto known = conjunctions_.find(key); known != conjunctions_.end()) {
        a = b = known->second;
        break;
      }
      const Fact head = std::max(cells_[a].fact, cells_[b].fact);
      heads.emplace_back(key, head);
      if (cells_[a].fact == head) a = cells_[a].rest;
      if (cells_[b].fact == head) b = cells_[b].rest;
    }
    Id both = std::max(a, b);
    for (; !heads.empty(); heads.pop_back()) {
      conjunctions_[heads.back().first] = both = Prepend(heads.back().second, both);
    }
    return both;
  }

  /// That any of `cases`, which `node` merges, holds.
  Id Any(NodeId node, std::vector<Id> cases) {
    detail::SortDistinct(cases);
    if (cases.empty() || cases[0] == kAlways) return kAlways;
    if (cases.size() == 1) return cases[0];
    const auto [known, added] = disjunctions_.try_emplace(cases);
    if (!added) return known->second;

    // Every side of one choice, and otherwise alike: the choice no longer matters.
    const Fact fact = Difference(cases[0], cases[1]);
    const Id rest = Without(cases[0], fact.first);
    const auto is_a_side = [&](Id one) { return one != rest && Without(one, fact.first) == rest; };
    if (cases.size() == choice(fact).sides && std::ranges::all_of(cases, is_a_side)) return known->second = rest;
    choices_.push_back({node, 0});
    return known->second = Prepend({choices_.size() - 1, 0}, kAlways);
  }

  /// The latest fact that only one of two different conditions has.
  Fact Difference(Id a, Id b) {
    while (a != kAlways && b != kAlways && cells_[a].fact == cells_[b].fact && Step()) {
      a = cells_[a].rest;
      b = cells_[b].rest;
    }
    return std::max(cells_[a].fact, cells_[b].fact);
  }

  /// The sides of choice number `number` that `condition` asks for. More than one means that it never holds.
  std::vector<std::uint32_t> SidesOf(Id condition, std::uint32_t number) const {
    std::vector<std::uint32_t> sides;
    for (; condition != kAlways; condition = cells_[condition].rest) {
      if (cells_[condition].fact.first == number) sides.push_back(cells_[condition].fact.second);
    }
    return sides;
  }

 private:
  struct Cell {
    Fact fact;
    Id rest;
  };

  bool Step() {
    if (steps_left_ > 0) --steps_left_;
    return steps_left_ > 0;
  }

  Id Prepend(Fact fact, Id rest) {
    const auto [known, added] = ids_.try_emplace(std::pair(fact, rest), cells_.size());
    if (added) cells_.push_back({fact, rest});
    return known->second;
  }

  /// Drops one fact about choice number `number`, if there is one.
  Id Without(Id condition, std::uint32_t number) {
    absl::InlinedVector<Fact, 8> later;
    Id at = condition;
    for (; at != kAlways && cells_[at].fact.first > number && Step(); at = cells_[at].rest) {
      later.push_back(cells_[at].fact);
    }
    if (at == kAlways || cells_[at].fact.first != number) return condition;
    for (at = cells_[at].rest; !later.empty(); later.pop_back()) at = Prepend(later.back(), at);
    return at;
  }

  std::size_t steps_left_;
  std::vector<Choice> choices_;
  std::vector<Cell> cells_ = {Cell{}};
  absl::flat_hash_map<std::pair<Fact, Id>, Id> ids_;
  absl::flat_hash_map<std::pair<Value, std::uint32_t>, std::uint32_t> predicates_;
  absl::flat_hash_map<std::pair<Id, Id>, Id> conjunctions_;
  absl::flat_hash_map<std::vector<Id>, Id> disjunctions_;
};

}  // namespace xjit::detail
