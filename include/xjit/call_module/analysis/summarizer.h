// Fills in a summary from a module's tables and ops.
#pragma once

#include <absl/types/span.h>
#include <xjit/call_module/analysis/call_graph.h>
#include <xjit/call_module/analysis/reach.h>
#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/bytecode/codes.h>
#include <xjit/call_module/bytecode/cursor.h>
#include <xjit/call_module/bytecode/ir_walk.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/bytecode/types.h>
#include <xjit/call_module/shapes/program.h>
#include <xjit/call_module/summary.h>
#include <xjit/core/detail/algorithm.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace xjit::detail::bytecode {

inline void NoteShape(TypeKind kind, Cursor payload, ModuleTraits& traits) {
  if (kind == TypeKind::kUnrankedTensor) traits.has_dynamic_shapes = true;
  if (kind != TypeKind::kTensor && kind != TypeKind::kEncodedTensor) return;
  if (kind == TypeKind::kEncodedTensor) payload.Varint();
  for (std::size_t left = payload.Count(); left > 0; --left) {
    traits.has_dynamic_shapes |= payload.SignedVarint() == kStoredDynamicSize;
  }
}

/// Of an attribute only the code is read, so tensor data stays untouched.
[[gnu::always_inline]] inline void NoteEntry(bool is_type, const Entry& entry, ReadState& state, ModuleTraits& traits) {
  const bool is_vhlo = entry.dialect == Dialect::kVhlo;
  if (!is_vhlo && entry.dialect != Dialect::kBuiltin) return;
  Cursor payload(entry.bytes, state);
  const std::uint64_t code = payload.Varint();
  if (is_type) {
    (is_vhlo ? traits.vhlo_types : traits.builtin_types).Add(code);
    NoteShape(TypeCodeOf(entry.dialect, code).kind, payload, traits);
  } else {
    (is_vhlo ? traits.vhlo_attributes : traits.builtin_attributes).Add(code);
  }
}

/// An `IrVisitor` that fills in the parts of a summary that come from ops.
class Summarizer {
 public:
  Summarizer(const Tables& tables, absl::Span<const OpRole> roles, ModuleSummary& summary)
      : tables_(tables), roles_(roles), summary_(summary) {}

  const CallGraph& calls() const { return calls_; }

  void OnArguments(Slots, int) {}
  void OnOperand(std::size_t) {}

  void OnOp(const Op& op) {
    ++summary_.op_count;
    const OpRole role = roles_[op.name];
    if (role.role >= Role::kCall || role.dialect == Dialect::kStablehlo) [[unlikely]] {
      LookInto(op, role);
    }
  }

 private:
  [[gnu::noinline]] void LookInto(Op op, OpRole role) {
    if (role.dialect == Dialect::kStablehlo && op.properties != kAbsent) {
      TraitsOf(summary_).has_stablehlo_properties = true;
    }
    if (role.role == Role::kModule && op.depth == 0) Module(op);
    if (role.role == Role::kFunction && op.depth == function_depth_) Function(op, role.dialect);
    if (role.role == Role::kCustomCall) CustomCall(op, role.dialect);
    if (role.role == Role::kCall || role.role == Role::kComposite) {
      calls_.AddCall(Callee(tables_, OpFields(tables_, op), role.role), summary_.op_count - 1);
    }
  }

  void Module(const Op& op) {
    function_depth_ = 1;
    summary_.name = StringOf(tables_, OpFields(tables_, op).Get("sym_name", 0, OpFields::kOptional));
    summary_.attributes = ItemsOf(tables_, op.dictionary);
    std::erase_if(summary_.attributes,
                  [](const ModuleAttribute& item) { return item.name == "sym_name" || item.name == "sym_visibility"; });
  }

  void Function(const Op& op, Dialect dialect) {
    const OpFields fields(tables_, op);
    if (dialect == Dialect::kFunc && op.properties != kAbsent) NoteLayout(fields);
    if (dialect == Dialect::kVhlo && op.properties != kAbsent) TraitsOf(summary_).has_vhlo_properties = true;
    summary_.functions.push_back(FunctionName(tables_, fields));
    calls_.AddFunction(summary_.functions.back());
    if (summary_.functions.back() == "main" && !summary_.main) {
      TraitsOf(summary_).has_private_main = IsPrivate(tables_, fields, dialect);
      summary_.main =
          DecodeSignature(tables_, fields.Get("function_type", 1), fields.Get("arg_attrs", 0, DefaultedField(dialect)));
    }
  }

  // Notes how a runtime that expects one property fewer, `no_inline`, would read this function.
  void NoteLayout(const OpFields& fields) {
    ModuleTraits& traits = TraitsOf(summary_);
    traits.function_fields = fields.count();
    const auto is_string = [&](std::uint64_t index) {
      return index < tables_.attribute_count() && OpenAttribute(tables_, index).kind == AttributeKind::kString;
    };
    const std::uint64_t visibility = fields.Get("sym_visibility", 4, OpFields::kOptional);
    traits.older_reader_misnames_functions &= is_string(fields.Get("sym_name", 3)) && visibility == kAbsent;
  }

  void CustomCall(const Op& op, Dialect dialect) {
    const OpFields fields(tables_, op);
    const std::string_view target = CustomCallTarget(tables_, fields);
    if (summary_.custom_calls.empty() || summary_.custom_calls.back() != target) {
      summary_.custom_calls.push_back(target);
    }
    if (dialect == Dialect::kStablehlo) TraitsOf(summary_).custom_call_fields = fields.count();
    const std::uint64_t config = fields.Get("backend_config", 1, DefaultedField(dialect));
    if (OpenAttribute(tables_, config).kind == AttributeKind::kDictionary) {
      TraitsOf(summary_).has_dictionary_backend_config = true;
    }
    if (dialect == Dialect::kVhlo && UsesTypedFfi(tables_, fields)) TraitsOf(summary_).has_typed_ffi_call = true;
    if (target == kShapeAssertion) {
      TraitsOf(summary_).has_pure_assertion |= !HasSideEffect(tables_, fields, dialect);
      TraitsOf(summary_).has_assertion_with_result |= op.results.count > 0;
    }
    if (target == kCallTfFunction) {
      const std::uint64_t settings = FindItem(tables_, op.dictionary, "tf.backend_config");
      const ModuleAttribute::Value index = ValueOf(tables_, FindItem(tables_, settings, "called_index"));
      if (const auto* number = std::get_if<std::int64_t>(&index)) summary_.called_indices.push_back(*number);
    }
  }

  const Tables& tables_;
  absl::Span<const OpRole> roles_;
  ModuleSummary& summary_;
  CallGraph calls_;
  int function_depth_ = 0;  // MLIR wraps a root that is not a module in one.
};

/// An `IrVisitor` that summarizes a module and keeps its ops, in one walk.
struct RecordingSummarizer {
  Summarizer& summarizer;
  shapes::ProgramBuilder builder;

  void OnArguments(Slots slots, int depth) { builder.OnArguments(slots, depth); }
  [[gnu::always_inline]] void OnOperand(std::size_t slot) { builder.OnOperand(slot); }
  [[gnu::always_inline]] void OnOp(const Op& op) {
    summarizer.OnOp(op);
    builder.OnOp(op);
  }
};

inline void Summarize(const Tables& tables, ModuleSummary& summary) {
  summary.dialects = tables.dialects();
  summary.ops = tables.ops();
  summary.has_range_locations = TraitsOf(summary).builtin_attributes.Has(kRangeLocationCode);

  std::vector<OpRole> roles(summary.ops.size());
  std::ranges::transform(summary.ops, roles.begin(), RoleOf);
  Summarizer summarizer(tables, roles, summary);
  if (TraitsOf(summary).has_dynamic_shapes && shapes::ProgramBuilder::CanHold(tables)) {
    RecordingSummarizer both{summarizer, shapes::ProgramBuilder(tables)};
    IrWalk(tables, both).Run();
    TraitsOf(summary).program = std::make_shared<const shapes::Program>(std::move(both.builder).Finish());
  } else {
    IrWalk(tables, summarizer).Run();
  }
  if (!tables.state().ok()) return;
  SortDistinct(summary.custom_calls);
  SortDistinct(summary.called_indices);

  // Assertions never reach a backend, so most modules are spared the second walk.
  const bool only_asserts = summary.custom_calls.size() == 1 && summary.custom_calls[0] == kShapeAssertion;
  TraitsOf(summary).required_custom_calls.assign(summary.custom_calls.size(), only_asserts ? ~PlatformLanes() : 0);
  const bool calls_backend = !only_asserts && !summary.custom_calls.empty();
  ModuleTraits& traits = TraitsOf(summary);
  traits.recursive_function = summarizer.calls().FindRecursion([](std::size_t) { return true; });
  if (!calls_backend && !traits.recursive_function && !traits.vhlo_types.Meets(kNarrowVhloTypes)) return;
  ReachAnalysis analysis(tables, roles);
  IrWalk(tables, analysis).Run();
  if (!tables.state().ok()) return;
  const std::vector<PlatformLanes> required = analysis.Finish(summary);
  if (!traits.recursive_function) return;
  if (const auto kept = summarizer.calls().FindRecursion([&](std::size_t op) { return required[op].all(); })) {
    traits.recursive_function = kept;
    traits.recursion_is_required = true;
  }
}

}  // namespace xjit::detail::bytecode
