#include "commands/call_module/inspect.h"

#include <xjit/call_module.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iostream>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "commands/call_module/call_file.h"
#include "io/json.h"
#include "io/text.h"

namespace xjit::tools {
namespace {

template <class T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class Items, class Convert>
Json ArrayOf(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(std::invoke(convert, item));
  return array;
}

Json ValueJson(const ModuleAttribute::Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  if (const auto* text = std::get_if<std::string_view>(&value)) return *text;
  return nullptr;
}

Json AttributesJson(const std::vector<ModuleAttribute>& attributes) {
  // An ordered object searches its keys one by one on each insertion, so they are appended instead.
  Json::object_t object;
  object.reserve(attributes.size());
  std::set<std::string_view> seen;
  for (const auto& [name, value] : attributes) {
    if (seen.insert(name).second) object.emplace_back(name, ValueJson(value));
  }
  return object;
}

void AddSummary(const ModuleSummary& module, Json& json) {
  json["module_name"] = OrNull(module.name);
  json["module_attrs"] = AttributesJson(module.attributes);
  json["uses_shape_polymorphism"] = json["module_attrs"].value("jax.uses_shape_polymorphism", Json());
  json["functions"] = module.functions;
  json["main"] = !module.main ? Json()
                              : Json{{"args", ArrayOf(module.main->arguments, &ModuleType::text)},
                                     {"results", ArrayOf(module.main->results, &ModuleType::text)},
                                     {"arg_attrs", ArrayOf(module.main->argument_attributes, AttributesJson)}};
  std::set<std::string> op_names;
  for (const ModuleOp& op : module.ops) op_names.insert(std::string(op.dialect).append(".").append(op.name));
  json["dialects"] = module.dialects;
  json["op_names"] = op_names;
  json["op_count"] = module.op_count;
  json["has_range_locations"] = module.has_range_locations;
  json["uses_sdy"] = std::ranges::count(module.dialects, "sdy") > 0;
  json["custom_call_targets"] = module.custom_calls;
  json["called_indices"] = module.called_indices;
}

/// Describes what can be read. `failure` keeps the first error, unless a later module is damaged.
Json ModuleJson(std::string_view bytes, absl::Status& failure) {
  Json json = {{"size", bytes.size()}};
  if (const absl::StatusOr<ModuleHeader> header = ReadModuleHeader(bytes); header.ok()) {
    json["bytecode_version"] = header->bytecode_version;
    json["producer"] = header->producer;
    json["target_version"] = header->target_version ? Json(header->target_version->ToString()) : Json();
  }
  const absl::StatusOr<ModuleSummary> module = ReadModule(bytes);
  if (module.ok()) {
    AddSummary(*module, json);
  } else {
    json["error"] = std::string(module.status().message());
    if (failure.ok() || CauseOf<ModuleError>(module.status()) == ModuleError::kDamaged) failure = module.status();
  }
  return json;
}

Json NodeJson(const FoundModuleCall& found, absl::Status& failure) {
  const ModuleCall& call = found.call;
  return {{"function", OrNull(found.function)},
          {"node", found.node},
          {"version", OrNull(call.version)},
          {"platforms", call.platforms},
          {"disabled_checks", call.disabled_checks},
          {"dim_args_spec", call.dim_args_spec},
          {"function_list", call.function_list},
          {"has_token_input_output", call.has_token_input_output},
          {"use_shardy_partitioner", call.use_shardy_partitioner},
          {"Tin", ArrayOf(*call.inputs, &CallInput::dtype)},
          {"Tout", call.outputs->dtypes},
          {"Sout", ArrayOf(call.outputs->shapes, OrNull<std::vector<std::int64_t>>)},
          {"module", ModuleJson(call.module, failure)}};
}

Json JaxExportJson(const JaxExport& exported, absl::Status& failure) {
  return {{"kind", "jax_export"},
          {"function_name", exported.function_name},
          {"platforms", exported.platforms},
          {"serialization_version", exported.serialization_version},
          {"calling_convention_version", exported.calling_convention_version},
          {"nr_devices", exported.nr_devices},
          {"in_avals", exported.in_avals},
          {"out_avals", exported.out_avals},
          {"disabled_checks", exported.disabled_checks},
          {"module_kept_var_idx", exported.module_kept_var_idx},
          {"uses_global_constants", exported.uses_global_constants},
          {"module", ModuleJson(exported.module, failure)}};
}

Json FileJson(const CallFile& file, absl::Status& failure) {
  if (file.kind == CallFile::Kind::kBareModule) return ModuleJson(file.calls[0].call.module, failure);
  if (file.kind == CallFile::Kind::kJaxExport) return JaxExportJson(*file.jax_export, failure);
  return {{"kind", file.kind == CallFile::Kind::kSavedModel ? "SavedModel" : "GraphDef"},
          {"nodes", ArrayOf(file.calls, [&](const FoundModuleCall& found) { return NodeJson(found, failure); })}};
}

std::string Line(const Json& value) {
  if (value.is_string()) return Printable(value.get_ref<const std::string&>());
  if (value.is_null()) return "-";
  if (!value.is_structured()) return value.dump();
  std::string text;
  for (const auto& item : value.items()) {
    text += (text.empty() ? "" : ", ") + (value.is_object() ? Printable(item.key()) + " = " : "") + Line(item.value());
  }
  return value.is_object() ? "{" + text + "}" : "[" + text + "]";
}

/// The report's own few levels, one key on a line.
void PrintOutline(const Json& object, const std::string& indent) {
  for (const auto& item : object.items()) {
    const Json& value = item.value();
    if (item.key() == "nodes") {
      for (const Json& node : value) {
        std::cout << '\n';
        PrintOutline(node, indent);
      }
    } else if (value.is_object() && !value.empty() && item.key() != "module_attrs") {
      std::cout << indent << item.key() << ":\n";
      PrintOutline(value, indent + "  ");
    } else {
      std::cout << indent << item.key() << ": " << Line(value) << '\n';
    }
  }
}

}  // namespace

absl::StatusOr<ExitStatus> RunInspect(const InspectArguments& arguments) {
  const absl::StatusOr<CallFile> file = ReadCallFile(arguments.file);
  if (!file.ok()) return file.status();
  absl::Status failure;
  const Json report = FileJson(*file, failure);
  const bool damaged = CauseOf<ModuleError>(failure) == ModuleError::kDamaged;
  if (!damaged || file->kind != CallFile::Kind::kBareModule) {
    arguments.json ? PrintJson(report) : PrintOutline(report, "");
  }
  if (damaged) return WithContext(failure, arguments.file);
  return failure.ok() ? ExitStatus::kDone : ExitStatus::kUnknown;
}

}  // namespace xjit::tools
