// Which custom calls and element types a compiler has to keep. What it drops or folds needs no implementation.
//
// An export for several platforms holds each platform's kernels in a `case` on the platform index. So the walk folds
// small integers, for every platform index at once, and the search follows only the branches that are then taken.
#pragma once

#include <absl/types/span.h>
#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/bytecode/codes.h>
#include <xjit/call_module/bytecode/ir_walk.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/summary.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::bytecode {

/// What is known of a value. There is a lane for each bit of `PlatformLanes`.
struct Folded {
  static constexpr std::size_t kLanes = PlatformLanes().size();
  static constexpr std::int8_t kUnknown = -1;    // A compiler may be able to fold it.
  static constexpr std::int8_t kFromInput = -2;  // No compiler can.

  explicit Folded(std::int8_t all = kUnknown) { lanes.fill(all); }

  static Folded FirstArgumentOfMain() {
    Folded index(kFromInput);
    for (std::size_t lane = 0; lane + 1 < kLanes; ++lane) index.lanes[lane] = static_cast<std::int8_t>(lane);
    return index;
  }

  /// Makes this a value that was also computed from `operand`.
  void Absorb(const Folded& operand) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      if (operand.lanes[lane] == kFromInput) lanes[lane] = kFromInput;
    }
  }

  /// The lanes in which a branch on this value keeps its arm for `choice`.
  PlatformLanes Keeps(std::int64_t choice) const {
    PlatformLanes kept;
    for (std::size_t lane = 0; lane < kLanes; ++lane) kept[lane] = lanes[lane] == choice || lanes[lane] == kFromInput;
    return kept;
  }

  std::array<std::int8_t, kLanes> lanes;
};

/// An `IrVisitor` that builds the graph of what each op needs, then searches it from `main`.
class ReachAnalysis {
 public:
  ReachAnalysis(const Tables& tables, absl::Span<const OpRole> roles) : tables_(tables), roles_(roles) {}

  void OnArguments(Slots slots, int depth) {
    Define(slots, {kAbsent, Folded()});
    if (depth == 0) return;
    const Parent& parent = parents_[depth - 1];
    for (std::size_t i = 0; i < slots.count; ++i) {
      Folded& argument = values_[slots.first + i].folded;
      if (parent.name == "main") {
        argument = i == 0 ? Folded::FirstArgumentOfMain() : Folded(Folded::kFromInput);
      } else if (i < parent.passed.size()) {
        argument = parent.passed[i];
      } else {
        argument.Absorb(parent.operands);
      }
    }
  }

  void OnOperand(std::size_t slot) {
    const Value operand = slot < values_.size() ? values_[slot] : Value();
    if (operand.definer != kAbsent) needs_.push_back({op_count_, operand.definer, Lanes().set()});
    operands_.push_back(operand.folded);
  }

  void OnOp(const Op& op) {
    const std::size_t id = op_count_++;
    const auto [role, dialect] = roles_[op.name];
    const OpFields fields(tables_, op);
    Parent self{id, role, op.results, "", Folded(), operands_.empty() ? Folded() : operands_[0]};
    for (const Folded& operand : operands_) self.operands.Absorb(operand);

    Folded result = role == Role::kDimensionSize ? Folded() : role == Role::kConvert ? self.selector : self.operands;
    bool has_effect = op.results.count == 0;  // Terminators, above all.
    if (role == Role::kConstant && dialect == Dialect::kVhlo) {
      result = Folded(SmallScalarOf(tables_, fields.Get("value", 0)).value_or(Folded::kUnknown));
    } else if (role == Role::kFunction) {
      self.name = FunctionName(tables_, fields);
      functions_.emplace(self.name, id);
      if (const auto call = first_call_.find(self.name); call != first_call_.end()) self.passed = call->second;
    } else if (role == Role::kCall || role == Role::kComposite) {
      calls_.emplace_back(Callee(tables_, fields, role), id);
      first_call_.try_emplace(calls_.back().first, operands_);
    } else if (role == Role::kCustomCall) {
      custom_calls_.emplace_back(CustomCallTarget(tables_, fields), id);
      has_effect = HasSideEffect(tables_, fields, dialect);
    }
    Define(op.results, {id, result});
    if (op.results.count > 0 && result.lanes.back() == Folded::kFromInput) computed_.emplace_back(op.result_type, id);

    parents_.resize(op.depth);
    if (has_effect && op.depth > 0) Attach(id, op.region, parents_.back());
    parents_.push_back(self);
    operands_.clear();
  }

  /// Sets `required_custom_calls` and `computed_elements`, and says for each op where a compiler has to keep it.
  /// Requires: the summary lists every custom call.
  std::vector<PlatformLanes> Finish(ModuleSummary& summary) {
    for (const auto& [callee, call] : calls_) {
      const auto function = functions_.find(callee);
      if (function != functions_.end()) needs_.push_back({call, function->second, Lanes().set()});
    }
    const auto main = functions_.find("main");
    if (main == functions_.end()) return std::vector<Lanes>(op_count_);
    std::vector<Lanes> required = Search(main->second);
    for (const auto& [name, id] : custom_calls_) {
      const auto position = std::ranges::lower_bound(summary.custom_calls, name) - summary.custom_calls.begin();
      TraitsOf(summary).required_custom_calls[position] |= required[id];
    }
    std::vector<bool> seen(tables_.type_count());
    for (const auto& [type, id] : computed_) {
      if (seen[type] || !required[id].all()) continue;
      seen[type] = true;
      NoteElement(tables_.Type(type), TraitsOf(summary).computed_elements);
    }
    return required;
  }

 private:
  using Lanes = PlatformLanes;

  struct Value {
    std::size_t definer = kAbsent;
    Folded folded;
  };
  struct Need {
    std::size_t op;
    std::size_t needed;
    Lanes lanes;
  };
  struct Parent {
    std::size_t id;
    Role role;
    Slots results;
    std::string_view name;  // Of a function.
    Folded operands;
    Folded selector;
    absl::Span<const Folded> passed = {};  // To a function, by its first call.
  };

  void Define(Slots slots, const Value& value) {
    values_.resize(std::max(values_.size(), slots.first + slots.count));
    std::fill_n(values_.begin() + static_cast<std::ptrdiff_t>(slots.first), slots.count, value);
  }

  void NoteElement(const Entry& type, CodeSet& elements) const {
    Cursor payload = tables_.Open(type.bytes);
    if (!type.binary || TypeCodeOf(type.dialect, payload.Varint()).kind != TypeKind::kTensor) return;
    for (std::size_t left = payload.Count(); left > 0; --left) payload.Varint();
    const Entry element = tables_.Type(payload.Varint());
    if (element.binary && element.dialect == Dialect::kVhlo) elements.Add(tables_.Open(element.bytes).Varint());
  }

  // Makes `parent` need the op `id` in its region `region`. A branch that folds takes the value that its arm returns.
  void Attach(std::size_t id, std::size_t region, const Parent& parent) {
    if (parent.role != Role::kCase && parent.role != Role::kIf) return needs_.push_back({parent.id, id, Lanes().set()});
    const auto arm = static_cast<std::int64_t>(region);
    const std::int64_t choice = parent.role == Role::kCase ? arm : arm == 0;
    needs_.push_back({parent.id, id, parent.selector.Keeps(choice)});
    if (parent.results.count != 1 || operands_.size() != 1) return;
    for (std::size_t lane = 0; lane < Folded::kLanes; ++lane) {
      if (parent.selector.lanes[lane] == choice) {
        values_[parent.results.first].folded.lanes[lane] = operands_[0].lanes[lane];
      }
    }
  }

  std::vector<Lanes> Search(std::size_t main) {
    std::ranges::sort(needs_, {}, &Need::op);
    std::vector<Lanes> required(op_count_);
    required[main].set();
    for (std::vector pending = {main}; !pending.empty();) {
      const std::size_t op = pending.back();
      pending.pop_back();
      for (auto need = std::ranges::lower_bound(needs_, op, {}, &Need::op); need != needs_.end() && need->op == op;
           ++need) {
        const Lanes gained = required[op] & need->lanes & ~required[need->needed];
        required[need->needed] |= gained;
        if (gained.any()) pending.push_back(need->needed);
      }
    }
    return required;
  }

  const Tables& tables_;
  absl::Span<const OpRole> roles_;
  std::size_t op_count_ = 0;  // Ops are numbered in file order.
  std::vector<Need> needs_;
  std::vector<Value> values_;     // By slot.
  std::vector<Folded> operands_;  // Of the op to come.
  std::vector<Parent> parents_;   // The last op at each depth.
  std::map<std::string_view, std::size_t> functions_;
  std::map<std::string_view, std::vector<Folded>> first_call_;  // What each function was first passed.
  std::vector<std::pair<std::string_view, std::size_t>> calls_;
  std::vector<std::pair<std::string_view, std::size_t>> custom_calls_;
  std::vector<std::pair<std::size_t, std::size_t>> computed_;  // The type of each op that depends on an input.
};

}  // namespace xjit::detail::bytecode
