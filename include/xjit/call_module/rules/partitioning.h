// The rules on modules that were exported for several devices. Each requires that the module was read.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/rules/judgement.h>
#include <xjit/call_module/rules/shapes.h>
#include <xjit/core/detail/algorithm.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace xjit::detail::call_module {

inline std::int64_t Partitions(const ModuleSummary& module) {
  const auto* value = FindAttribute(module.attributes, "mhlo.num_partitions");
  return value != nullptr && std::holds_alternative<std::int64_t>(*value) ? std::get<std::int64_t>(*value) : 1;
}

/// Shardy turns a manual computation into custom calls that only its partitioner removes.
inline void CheckManualComputation(Judgement& j) {
  const auto is_manual = [](const ModuleOp& op) { return op.dialect == "sdy" && op.name == "manual_computation"; };
  if (!std::ranges::any_of(j.module->ops, is_manual)) return;
  const std::int64_t count = Partitions(*j.module);
  if (!j.target.custom_calls || Contains(*j.target.custom_calls, "xla.sdy.GlobalToLocalShape") || count < 2) return;
  j.Error(CallCause::kCustomCallUnavailable,
          absl::StrCat("the module has a shard_map over ", count,
                       " devices, which needs the custom call xla.sdy.GlobalToLocalShape; ", j.target.name,
                       " has none on ", j.target.platform),
          "export the function for one device");
}

/// The ops of the module that exchange values between devices, or ask which device runs them.
inline std::vector<std::string_view> CollectiveOps(const ModuleSummary& module) {
  constexpr std::string_view kCollectives[] = {"all_gather",           "all_reduce",         "all_to_all",
                                               "collective_broadcast", "collective_permute", "collective_reduce",
                                               "partition_id",         "reduce_scatter",     "replica_id"};
  std::vector<std::string_view> found;
  for (const ModuleOp& op : module.ops) {
    const std::string_view name = bytecode::Unversioned(op.name);
    if (Contains(kCollectives, name)) found.push_back(name);
  }
  SortDistinct(found);
  return found;
}

/// Whether the target is a TensorFlow on a CPU, of which it is known what it can run.
inline bool IsKnownCpu(const ModuleTarget& target) { return target.platform == "CPU" && target.custom_calls; }

/// On a CPU, TensorFlow drops the marks around a shard_map and runs its body once, on the whole tensors. That is right
/// only if each shard is the whole, and the body takes no notice of other devices.
inline void CheckShardMap(Judgement& j) {
  const std::int64_t count = Partitions(*j.module);
  if (count < 2 || !(j.Calls(shapes::kToShard) || j.Calls(shapes::kFromShard))) return;
  const std::string found = absl::StrCat("the module has a shard_map over ", count, " devices");
  if (!IsKnownCpu(j.target)) {
    return j.Skip(CallCause::kPartitioningNeeded, found + ", which is right only if the runtime partitions it");
  }
  const auto refuse = [&](const std::string& detail) {
    j.Error(CallCause::kPartitioningNeeded,
            absl::StrCat(found, detail, "; ", j.target.name, " runs it on one CPU, without partitioning it"),
            "export the function for one device");
  };
  const shapes::Evaluation evaluation = Evaluate(j);
  if (evaluation.faults.splits_a_tensor) return refuse(" that splits a tensor, which cannot be compiled");
  if (const auto collectives = CollectiveOps(*j.module); !collectives.empty()) {
    return refuse(absl::StrCat(" that uses ", Listed(collectives), ", which fails or gives other values"));
  }
  if (!evaluation.finished || evaluation.has_open_size) {
    j.GiveUp(CallCause::kPartitioningNeeded,
             found + ", which fails if it splits a tensor; give every size to find out");
  }
}

/// XLA removes the other collectives where there is only one device. These stay, and need devices to be assigned.
inline void CheckLoneCollectives(Judgement& j) {
  constexpr std::string_view kKept[] = {"all_gather", "collective_permute", "reduce_scatter"};
  std::vector<std::string_view> ops = CollectiveOps(*j.module);
  std::erase_if(ops, [&](std::string_view op) { return !Contains(kKept, op); });
  if (ops.empty()) return;
  const std::string found = absl::StrCat("the module uses ", Listed(ops), ", which ", j.target.name);
  if (j.loader.fails_on_lone_collectives && !j.HasPlatformIndex()) {
    return j.Error(CallCause::kPartitioningNeeded, found + " cannot run on a CPU, even for one device",
                   "export the function without shard_map and its collectives");
  }
  j.GiveUp(CallCause::kPartitioningNeeded, found + " may be unable to run on a CPU, even for one device");
}

inline void CheckPartitioning(Judgement& j) {
  CheckManualComputation(j);
  if (j.main != nullptr) CheckShardMap(j);
  const std::int64_t partitions = Partitions(*j.module);
  if (partitions < 2 && IsKnownCpu(j.target)) CheckLoneCollectives(j);
  j.SkipAlways(CallCause::kCompilationFailed,
               partitions > 1
                   ? absl::StrCat("no code was generated, and none was partitioned over ", partitions, " devices")
                   : "no code was generated");
}

}  // namespace xjit::detail::call_module
