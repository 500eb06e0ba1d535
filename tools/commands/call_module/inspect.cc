#include "commands/call_module/inspect.h"

#include <absl/strings/str_cat.h>
#include <xjit/call_module.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iostream>
#include <optional>
#include <set>
#include <string>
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

/// Takes the report field by field, and gives it as one JSON object or as an outline with one field on a line.
class Report {
 public:
  explicit Report(std::string indent = "") : indent_(std::move(indent)) {}

  void Add(const char* key, Json value) {
    absl::StrAppend(&text_, indent_, key, ": ", Line(value), "\n");
    json_[key] = std::move(value);
  }

  /// An empty report for `AddSection`.
  Report NewSection() const { return Report(indent_ + "  "); }

  void AddSection(const char* key, Report section) {
    absl::StrAppend(&text_, indent_, key, ":\n", section.text_);
    json_[key] = std::move(section.json_);
  }

  /// Adds to the list `key`, which the outline shows as paragraphs.
  void AddItem(const char* key, Report item) {
    absl::StrAppend(&text_, "\n", item.text_);
    json_[key].push_back(std::move(item.json_));
  }

  const Json& json() const { return json_; }
  const std::string& outline() const { return text_; }

 private:
  std::string indent_;
  std::string text_;
  Json json_ = Json::object();
};

void AddSummary(const ModuleSummary& module, Report& report) {
  const Json attributes = AttributesJson(module.attributes);
  report.Add("module_name", OrNull(module.name));
  report.Add("module_attrs", attributes);
  report.Add("uses_shape_polymorphism", attributes.value("jax.uses_shape_polymorphism", Json()));
  report.Add("functions", module.functions);
  if (module.main) {
    Report main = report.NewSection();
    main.Add("args", ArrayOf(module.main->arguments, &ModuleType::text));
    main.Add("results", ArrayOf(module.main->results, &ModuleType::text));
    main.Add("arg_attrs", ArrayOf(module.main->argument_attributes, AttributesJson));
    report.AddSection("main", std::move(main));
  } else {
    report.Add("main", nullptr);
  }
  std::set<std::string> op_names;
  for (const ModuleOp& op : module.ops) op_names.insert(std::string(op.dialect).append(".").append(op.name));
  report.Add("dialects", module.dialects);
  report.Add("op_names", op_names);
  report.Add("op_count", module.op_count);
  report.Add("has_range_locations", module.has_range_locations);
  report.Add("uses_sdy", std::ranges::count(module.dialects, "sdy") > 0);
  report.Add("custom_call_targets", module.custom_calls);
  report.Add("called_indices", module.called_indices);
}

/// Adds what can be read. `failure` keeps the first error, unless a later module is damaged.
Report WithModule(Report report, std::string_view bytes, absl::Status& failure) {
  report.Add("size", bytes.size());
  if (const absl::StatusOr<ModuleHeader> header = ReadModuleHeader(bytes); header.ok()) {
    report.Add("bytecode_version", header->bytecode_version);
    report.Add("producer", header->producer);
    report.Add("target_version", header->target_version ? Json(header->target_version->ToString()) : Json());
  }
  const absl::StatusOr<ModuleSummary> module = ReadModule(bytes);
  if (module.ok()) {
    AddSummary(*module, report);
  } else {
    report.Add("error", std::string(module.status().message()));
    if (failure.ok() || CauseOf<ModuleError>(module.status()) == ModuleError::kDamaged) failure = module.status();
  }
  return report;
}

Report DescribeNode(const FoundModuleCall& found, absl::Status& failure) {
  const ModuleCall& call = found.call;
  Report report;
  report.Add("function", OrNull(found.function));
  report.Add("node", found.node);
  report.Add("version", OrNull(call.version));
  report.Add("platforms", call.platforms);
  report.Add("disabled_checks", call.disabled_checks);
  report.Add("dim_args_spec", call.dim_args_spec);
  report.Add("function_list", call.function_list);
  report.Add("has_token_input_output", call.has_token_input_output);
  report.Add("use_shardy_partitioner", call.use_shardy_partitioner);
  report.Add("Tin", ArrayOf(*call.inputs, &CallInput::dtype));
  report.Add("Tout", call.outputs->dtypes);
  report.Add("Sout", ArrayOf(call.outputs->shapes, OrNull<std::vector<std::int64_t>>));
  report.AddSection("module", WithModule(report.NewSection(), call.module, failure));
  return report;
}

Report DescribeExport(const JaxExport& exported, absl::Status& failure) {
  Report report;
  report.Add("kind", "jax_export");
  report.Add("function_name", exported.function_name);
  report.Add("platforms", exported.platforms);
  report.Add("serialization_version", exported.serialization_version);
  report.Add("calling_convention_version", exported.calling_convention_version);
  report.Add("nr_devices", exported.nr_devices);
  report.Add("in_avals", exported.in_avals);
  report.Add("out_avals", exported.out_avals);
  report.Add("disabled_checks", exported.disabled_checks);
  report.Add("module_kept_var_idx", exported.module_kept_var_idx);
  report.Add("uses_global_constants", exported.uses_global_constants);
  report.Add("vjp_order", exported.vjps.size());
  report.AddSection("module", WithModule(report.NewSection(), exported.module, failure));
  return report;
}

Report Describe(const CallFile& file, absl::Status& failure) {
  if (file.kind == CallFile::Kind::kBareModule) return WithModule(Report(), file.calls[0].call.module, failure);
  if (file.kind == CallFile::Kind::kJaxExport) return DescribeExport(*file.jax_export, failure);
  Report report;
  report.Add("kind", file.kind == CallFile::Kind::kSavedModel ? "SavedModel" : "GraphDef");
  if (file.kind == CallFile::Kind::kSavedModel) {
    Json signatures = Json::object();
    for (const ModelSignature& one : file.signatures) signatures[one.signature.name] = InputTexts(one.signature);
    report.Add("signatures", std::move(signatures));
  }
  for (const FoundModuleCall& found : file.calls) report.AddItem("nodes", DescribeNode(found, failure));
  return report;
}

/// What the file is and what it takes, which is what most readers of `report` want to know.
std::string Headline(const CallFile& file, const Json& report) {
  const auto tensors = [](const Json& inputs, const Json& outputs) {
    return absl::StrCat("  takes ", Line(inputs), "\n  returns ", Line(outputs), "\n");
  };
  if (file.kind == CallFile::Kind::kBareModule) {
    if (report.contains("error")) return "A module that cannot be read: " + Line(report["error"]) + "\n";
    const Json& main = report["main"];
    return main.is_null() ? "A module without a main function\n"
                          : "A module\n" + tensors(main["args"], main["results"]);
  }
  if (file.kind == CallFile::Kind::kJaxExport) {
    return absl::StrCat("A jax.export of ", Line(report["function_name"]), ", for ", Line(report["platforms"]), "\n",
                        tensors(report["in_avals"], report["out_avals"]));
  }
  std::string text = absl::StrCat("A ", Line(report["kind"]), " with ", file.calls.size(),
                                  file.calls.size() == 1 ? " call module\n" : " call modules\n");
  for (const ModelSignature& one : file.signatures)
    absl::StrAppend(&text, "  ", Printable(one.signature.name), " takes ", Line(InputTexts(one.signature)), "\n");
  return text;
}

void Print(const CallFile& file, const Report& report, bool as_json) {
  if (as_json) return PrintJson(report.json());
  std::cout << Headline(file, report.json()) << '\n' << report.outline();
}

}  // namespace

absl::StatusOr<ExitStatus> RunInspect(const InspectArguments& arguments) {
  const absl::StatusOr<CallFile> file = ReadCallFile(arguments.file);
  if (!file.ok()) return file.status();
  absl::Status failure;
  const Report report = Describe(*file, failure);
  const bool damaged = CauseOf<ModuleError>(failure) == ModuleError::kDamaged;
  if (!damaged || file->kind != CallFile::Kind::kBareModule) Print(*file, report, arguments.json);
  if (damaged) return WithContext(failure, arguments.file);
  return failure.ok() ? ExitStatus::kDone : ExitStatus::kUnknown;
}

}  // namespace xjit::tools
