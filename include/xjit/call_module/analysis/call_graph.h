// Which functions of a module call which.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::bytecode {

/// Functions and calls are added in file order, so a call belongs to the function before it.
class CallGraph {
 public:
  void AddFunction(std::string_view name) { functions_.push_back({name, calls_.size(), calls_.size()}); }

  /// `op` is the number of the call among all ops.
  void AddCall(std::string_view callee, std::size_t op) {
    if (functions_.empty()) return;
    calls_.push_back({callee, op});
    functions_.back().end = calls_.size();
  }

  /// A function that `main` leads to and that leads to itself, by the calls for which `follows(op)`.
  template <std::predicate<std::size_t> Follows>
  std::optional<std::string_view> FindRecursion(Follows follows) const {
    if (calls_.empty()) return std::nullopt;
    std::vector<Function> functions = functions_;
    std::ranges::sort(functions, kPrecedes, &Function::name);
    std::vector<Function*> path;
    const auto enter = [&](std::string_view name) {
      const auto found = std::ranges::lower_bound(functions, name, kPrecedes, &Function::name);
      if (found == functions.end() || found->name != name || found->visit == Visit::kFinished) return true;
      path.push_back(&*found);
      return std::exchange(found->visit, Visit::kOnPath) == Visit::kUnseen;
    };
    for (enter("main"); !path.empty();) {
      Function& caller = *path.back();
      if (caller.next == caller.end) {
        caller.visit = Visit::kFinished;
        path.pop_back();
      } else if (const Call& call = calls_[caller.next++]; follows(call.op) && !enter(call.callee)) {
        return call.callee;
      }
    }
    return std::nullopt;
  }

 private:
  enum class Visit : std::uint8_t { kUnseen, kOnPath, kFinished };
  struct Function {
    std::string_view name;
    std::size_t next;  // Its calls are [`next`, `end`).
    std::size_t end;
    Visit visit = Visit::kUnseen;
  };
  struct Call {
    std::string_view callee;
    std::size_t op;
  };

  // Any order will do, and lengths settle most comparisons.
  static constexpr auto kPrecedes = [](std::string_view a, std::string_view b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  };

  std::vector<Function> functions_;
  std::vector<Call> calls_;
};

}  // namespace xjit::detail::bytecode
