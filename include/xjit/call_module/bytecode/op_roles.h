// The few ops that the reader looks into, and where each keeps its attributes.
#pragma once

#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/bytecode/ir_walk.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/summary.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <variant>

namespace xjit::detail::bytecode {

inline constexpr std::string_view kShapeAssertion = "shape_assertion";
inline constexpr std::string_view kCallTfFunction = "tf.call_tf_function";

enum class Role : std::uint8_t {
  kPlain,
  kConstant,
  kConvert,
  kDimensionSize,
  kCase,
  kIf,
  kCall,  // From here on, the summary needs them.
  kComposite,
  kModule,
  kFunction,
  kCustomCall,
};

struct OpRole {
  Role role = Role::kPlain;
  Dialect dialect = Dialect::kOther;
};

inline constexpr std::pair<std::string_view, Role> kRoles[] = {
    {"constant", Role::kConstant},   {"convert", Role::kConvert}, {"get_dimension_size", Role::kDimensionSize},
    {"case", Role::kCase},           {"if", Role::kIf},           {"call", Role::kCall},
    {"composite", Role::kComposite}, {"func", Role::kFunction},   {"custom_call", Role::kCustomCall},
};

/// "sine" for "sine_v2".
constexpr std::string_view Unversioned(std::string_view vhlo_op) { return vhlo_op.substr(0, vhlo_op.rfind("_v")); }

constexpr OpRole RoleOf(const ModuleOp& op) {
  const Dialect dialect = DialectNamed(op.dialect);
  if (dialect == Dialect::kOther) return {};
  if (dialect == Dialect::kBuiltin) return {op.name == "module" ? Role::kModule : Role::kPlain, dialect};
  const std::string_view name = dialect == Dialect::kVhlo ? Unversioned(op.name) : op.name;
  for (const auto& [known, role] : kRoles) {
    if (name == known) return {role, dialect};
  }
  return {Role::kPlain, dialect};
}

/// VHLO stores every field; the other dialects may leave some out.
constexpr OpFields::Presence DefaultedField(Dialect dialect) {
  return dialect == Dialect::kVhlo ? OpFields::kRequired : OpFields::kOptional;
}

inline std::string_view RequiredString(const Tables& tables, std::uint64_t index, const char* fault) {
  const auto text = StringOf(tables, index);
  if (!text) tables.state().Fail(fault);
  return text.value_or("");
}

/// The fields are arg_attrs, function_type, no_inline (in newer `func.func`), res_attrs, sym_name, sym_visibility.
inline bool HasNoInlineField(const OpFields& function) { return function.count() == 6; }

inline std::string_view FunctionName(const Tables& tables, const OpFields& function) {
  return RequiredString(tables, function.Get("sym_name", HasNoInlineField(function) ? 4 : 3), "a function has no name");
}

inline bool IsPrivate(const Tables& tables, const OpFields& function, Dialect dialect) {
  const std::size_t position = HasNoInlineField(function) ? 5 : 4;
  return StringOf(tables, function.Get("sym_visibility", position, DefaultedField(dialect))) == "private";
}

/// The function that a call or a composite runs, or "".
inline std::string_view Callee(const Tables& tables, const OpFields& op, Role role) {
  const std::uint64_t index =
      role == Role::kComposite ? op.Get("decomposition", 1) : op.Get("callee", op.count() > 1 ? 1 : 0);
  return index < tables.attribute_count() ? StringOf(tables, index).value_or("") : "";
}

inline std::string_view CustomCallTarget(const Tables& tables, const OpFields& call) {
  return RequiredString(tables, call.Get("call_target_name", 2), "a custom call has no target");
}

/// Whether a VHLO custom call has the `api_version` of XLA's typed FFI.
inline bool UsesTypedFfi(const Tables& tables, const OpFields& call) {
  constexpr std::uint64_t kTypedFfi = 4;
  auto [kind, payload] = OpenAttribute(tables, call.Get("api_version", 0));
  return kind == AttributeKind::kApiVersion && payload.Varint() == kTypedFfi;
}

inline bool HasSideEffect(const Tables& tables, const OpFields& call, Dialect dialect) {
  return ValueOf(tables, call.Get("has_side_effect", 4, DefaultedField(dialect))) == ModuleAttribute::Value(true);
}

}  // namespace xjit::detail::bytecode
