// The rules on whether the target can parse the module.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module/bytecode/codes.h>
#include <xjit/call_module/reader.h>
#include <xjit/call_module/rules/judgement.h>
#include <xjit/call_module/rules/vhlo_history.h>
#include <xjit/call_module/tensorflow_releases.h>
#include <xjit/core/detail/algorithm.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::call_module {

/// JAX has no setting for the StableHLO version, so this replaces the function that it asks.
inline std::string ExportForTarget(const ModuleTarget& target) {
  return absl::StrCat(
      "export after `from jaxlib.mlir.dialects import stablehlo; "
      "stablehlo.get_version_from_compatibility_requirement = lambda _: \"",
      target.stablehlo.ToString(), "\"`");
}

inline bool HasOpOf(const ModuleSummary& module, std::string_view dialect) {
  return std::ranges::find(module.ops, dialect, &ModuleOp::dialect) != module.ops.end();
}

/// False if the target does not read this bytecode version.
inline bool CheckBytecodeVersion(Judgement& j, std::uint64_t found) {
  if (found <= j.target.max_bytecode_version) return true;
  j.Error(
      CallCause::kModuleUnreadable,
      absl::StrCat("the MLIR bytecode version is ", found, ", and ", j.target.name, " reads 0 to ",
                   j.target.max_bytecode_version),
      absl::StrCat("run on ", FirstReleaseThat([&](const Release& row) { return row.max_bytecode_version >= found; }),
                   ", or ", ExportForTarget(j.target)));
  return false;
}

inline void CheckUnreadModule(Judgement& j) {
  const std::string_view bytes = j.call.module;
  if (bytes.empty()) return;  // Valid text, which lacks a `main`.
  const std::optional<ModuleError> cause = CauseOf<ModuleError>(j.read_status);
  const bool cut_in_magic = bytes == bytecode::kMagic.substr(0, 3);
  if (cause == ModuleError::kDamaged || cut_in_magic) {
    return j.Error(CallCause::kModuleUnreadable, std::string(j.read_status.message()),
                   "export it again, and copy it in binary mode");
  }
  if (const auto header = ReadModuleHeader(bytes); header.ok() && !CheckBytecodeVersion(j, header->bytecode_version)) {
    return;
  }
  j.GiveUp(CallCause::kModuleUnreadable,
           cause == ModuleError::kNotBytecode
               ? "the module is not MLIR bytecode; the runtime will parse it as MLIR text, which xjit does not read"
               : std::string(j.read_status.message()));
}

/// Gathers the ops, types and attributes that are newer than a StableHLO version.
class NewerFeatures {
 public:
  NewerFeatures(const ModuleSummary& module, StablehloVersion readable) : readable_(readable) {
    for (const ModuleOp& op : module.ops) {
      if (op.dialect == "vhlo") Note("op vhlo.", op.name, VhloOpSince(op.name));
      if (op.dialect != "stablehlo") continue;
      // A plain op has a VHLO twin, but not always by the same name.
      const auto since = VhloOpSince(absl::StrCat(AbslView(op.name), "_v1"));
      if (since) Note("op stablehlo.", op.name, since);
    }
    const ModuleTraits& traits = TraitsOf(module);
    const int types = static_cast<int>(bytecode::kVhloTypes.size());
    for (int code = 0; code < types; ++code) {
      if (traits.vhlo_types.Has(code)) Note("type ", bytecode::kVhloTypes[code].name, bytecode::kVhloTypes[code].since);
    }
    if (traits.vhlo_types.HasAbove(types - 1)) Note("a VHLO type", "", std::nullopt);
    int code = kFirstLaterVhloAttribute;
    for (const VhloFeature& attribute : kLaterVhloAttributes) {
      if (traits.vhlo_attributes.Has(code++)) Note("attribute ", attribute.name, attribute.since);
    }
    if (traits.vhlo_attributes.HasAbove(code - 1)) Note("a VHLO attribute", "", std::nullopt);
    if (traits.has_dictionary_backend_config) Note("a dictionary as backend_config", "", kTypedFfiSince);
    if (traits.has_typed_ffi_call) Note("a custom call with api_version 4", "", kTypedFfiSince);
  }

  std::vector<std::string> too_new;
  std::vector<std::string> unknown;  ///< Newer than xjit's tables, as the target is.
  StablehloVersion needed;

 private:
  void Note(const char* kind, std::string_view name, std::optional<StablehloVersion> since) {
    if (since && *since <= readable_) return;
    if (!since && readable_ > kNewestStablehlo) return unknown.push_back(kind + Shown(name));
    needed = std::max(needed, since.value_or(StablehloVersion{kNewestStablehlo.major, kNewestStablehlo.minor + 1, 0}));
    too_new.push_back(absl::StrCat(kind, Shown(name), " (", since ? "from " : "not in ",
                                   since.value_or(kNewestStablehlo).ToString(), ")"));
  }

  StablehloVersion readable_;
};

inline void CheckStablehloVersion(Judgement& j) {
  const NewerFeatures newer(*j.module, j.target.stablehlo);
  const auto as_is = [](const std::string& text) { return text; };
  if (!newer.unknown.empty()) {
    j.GiveUp(CallCause::kModuleUnreadable, absl::StrCat("xjit knows StableHLO up to ", kNewestStablehlo.ToString(),
                                                        ", which lacks ", Listed(newer.unknown, as_is)));
  }
  if (newer.too_new.empty()) return;
  j.Error(CallCause::kModuleUnreadable,
          absl::StrCat(j.target.name, " reads StableHLO up to ", j.target.stablehlo.ToString(), ", and the module has ",
                       Listed(newer.too_new, as_is)),
          absl::StrCat("run on ", FirstReleaseThat([&](const Release& row) { return row.stablehlo >= newer.needed; }),
                       ", or ", ExportForTarget(j.target), ", which fails if the model needs what that version lacks"));
}

inline void CheckVhloProperties(Judgement& j) {
  if (!TraitsOf(*j.module).has_vhlo_properties || j.target.stablehlo >= kVhloPropertiesSince) return;
  if (j.module->header.bytecode_version > j.target.max_bytecode_version) return;  // Already reported.
  j.Error(CallCause::kModuleUnreadable,
          absl::StrCat("the module's VHLO ops have properties, as they do from StableHLO 0.15.0, and ", j.target.name,
                       " reads StableHLO up to ", j.target.stablehlo.ToString()),
          "run on tf-2.16 or later, or " + ExportForTarget(j.target));
}

inline void CheckBuiltinCodes(Judgement& j) {
  const ModuleTraits& traits = TraitsOf(*j.module);
  constexpr Loader kNewest;
  if (j.module->has_range_locations && j.loader.last_builtin_attribute < bytecode::kRangeLocationCode) {
    j.Error(CallCause::kModuleUnreadable,
            absl::StrCat("the module's debug information has source ranges, and ", j.target.name,
                         " reads only single positions"),
            "run on tf-2.19 or later, or export after `jax.config.update(\"jax_traceback_in_locations_limit\", 0)`");
  } else if (traits.builtin_attributes.HasAbove(j.loader.last_builtin_attribute) ||
             traits.builtin_types.HasAbove(j.loader.last_builtin_type)) {
    const bool beyond_tables = traits.builtin_attributes.HasAbove(kNewest.last_builtin_attribute) ||
                               traits.builtin_types.HasAbove(kNewest.last_builtin_type);
    const std::string message =
        absl::StrCat("the module has a builtin attribute or type that is newer than the MLIR of ",
                     beyond_tables ? "every known release" : j.target.name);
    if (beyond_tables && j.loader.last_builtin_type == kNewest.last_builtin_type) {
      return j.GiveUp(CallCause::kModuleUnreadable, message);
    }
    j.Error(CallCause::kModuleUnreadable, message,
            "write a portable artifact without Shardy, or run on a newer release");
  }
}

inline void CheckDialectsParse(Judgement& j) {
  std::vector<std::string_view> foreign;
  for (const std::string_view dialect : j.module->dialects) {
    if (!Contains(j.target.dialects, dialect) && !(j.loader.parses_mhlo && dialect == "mhlo")) {
      foreign.push_back(dialect);
    }
  }
  if (foreign.empty()) return;
  j.Error(CallCause::kModuleUnreadable,
          absl::StrCat("the module uses the dialect ", Listed(foreign, Quoted), ", and ", j.target.name, " reads ",
                       Listed(j.target.dialects)),
          Contains(foreign, "sdy")
              ? "run on tf-2.20 or later, or export after `jax.config.update(\"jax_use_shardy_partitioner\", False)`"
              : "lower the module to StableHLO before it is serialized");
}

/// Whether the target parses the module but sees no function `main` in it, although there is one.
inline bool HidesMain(const Judgement& j) {
  const ModuleTraits& traits = TraitsOf(*j.module);
  return (!j.loader.reads_either_form && j.version < kPortableSince && HasOpOf(*j.module, "vhlo")) ||
         (traits.function_fields > j.loader.function_fields && traits.older_reader_misnames_functions);
}

inline constexpr char kWritePortable[] =
    "write a portable artifact, as jax.export and stablehlo.serialize_portable_artifact do, and call it at version 4 "
    "or later";

/// Plain bytecode holds the properties of `func` and `stablehlo` ops in the layout of the MLIR that wrote it.
inline void CheckPlainBytecode(Judgement& j) {
  if (!HasOpOf(*j.module, "func")) return;
  const ModuleTraits& traits = TraitsOf(*j.module);
  if (!j.loader.reads_either_form && j.version >= kPortableSince) {
    return j.Error(CallCause::kModuleUnreadable,
                   absl::StrCat("the module is plain bytecode, and from version 4 ", j.target.name, " wants VHLO"),
                   kWritePortable);
  }
  const bool functions_differ = traits.function_fields != 0 && traits.function_fields != j.loader.function_fields;
  const bool ops_differ =
      j.loader.custom_call_fields == 0
          ? traits.has_stablehlo_properties
          : traits.custom_call_fields != 0 && traits.custom_call_fields < j.loader.custom_call_fields;
  if (ops_differ || (functions_differ && !HidesMain(j))) {
    return j.Error(CallCause::kModuleUnreadable,
                   absl::StrCat("the module is plain bytecode from ", Quoted(j.module->header.producer),
                                ", which lays out the properties of ops otherwise than ", j.target.name, " does"),
                   kWritePortable);
  }
  j.Skip(CallCause::kModuleUnreadable,
         "plain bytecode has no promise of compatibility, and its attributes were not compared");
}

inline void CheckReadable(Judgement& j) {
  if (j.module == nullptr) return CheckUnreadModule(j);
  CheckBytecodeVersion(j, j.module->header.bytecode_version);
  CheckVhloProperties(j);
  CheckStablehloVersion(j);
  CheckBuiltinCodes(j);
  CheckDialectsParse(j);
  CheckPlainBytecode(j);
  j.SkipAlways(CallCause::kModuleUnreadable, Contains(j.module->dialects, "sdy")
                                                 ? "the IR was not verified, and Shardy's attributes were not read"
                                                 : "the IR was not verified");
}

inline void CheckMain(Judgement& j) {
  if (j.call.module.empty()) {
    j.Error(CallCause::kMainMissing, "the module is empty, and must have a function \"main\"",
            "set the attribute `module`");
  } else if (j.module != nullptr && j.main == nullptr) {
    j.Error(CallCause::kMainMissing,
            absl::StrCat("the module must have a function \"main\", and has ", Listed(j.module->functions, Quoted)),
            "name the entry function \"main\"");
  } else if (j.module != nullptr && HidesMain(j)) {
    j.Error(CallCause::kMainMissing,
            absl::StrCat(j.target.name, " finds no \"main\": at version ", j.version,
                         " it misreads the form that the functions are in"),
            kWritePortable);
  }
}

inline void CheckDialects(Judgement& j) {
  if (!j.loader.parses_mhlo || !HasOpOf(*j.module, "mhlo")) return;
  j.Error(CallCause::kDialectForbidden,
          absl::StrCat("the module has mhlo ops, and ", j.target.name, " runs only ", Listed(j.target.dialects)),
          "lower the module to StableHLO before it is serialized");
}

}  // namespace xjit::detail::call_module
