// A program outside the project that uses every component. It exits with 0 if each gives the right answer.
#include <xjit/call_module.h>
#include <xjit/cluster.h>
#include <xjit/dedup.h>
#include <xjit/disk_store.h>
#include <xjit/encapsulate.h>
#include <xjit/gather.h>
#include <xjit/launch.h>
#include <xjit/lookup.h>
#include <xjit/version.h>

#include <filesystem>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

struct Node {
  std::string op;
  std::vector<xjit::Value> inputs;
  std::string cluster;
};
using Program = std::vector<Node>;

template <>
struct xjit::GraphTraits<Program> {
  static std::size_t NodeCount(const Program& p) { return p.size(); }
  static const std::vector<Value>& Inputs(const Program& p, NodeId n) { return p[n].inputs; }
  static const std::string& Op(const Program& p, NodeId n) { return p[n].op; }
  static std::string Name(const Program&, NodeId n) { return std::to_string(n); }
  static int Attributes(const Program&, NodeId) { return 0; }
};

namespace {

bool Gathers() {
  const auto plan = xjit::Gather({.axis = 0}).Plan({3}, {2});
  std::vector<int> out(2);
  return plan.ok() && plan->Run(xjit::Cpu{}, std::vector{7, 8, 9}, std::vector{2, 0}, out).ok() &&
         out == std::vector{9, 7};
}

bool LooksUp() {
  const auto plan = xjit::Lookup().Plan({.rows = 3, .width = 1, .bags = 1, .indices = 2});
  const std::vector<float> table = {7, 8, 9};
  const std::vector<int> indices = {2, 0}, offsets = {0, 2};
  std::vector<float> out(1);
  return plan.ok() && plan->Run(xjit::Cpu{}, table, xjit::Bags{indices, offsets}, out).ok() && out[0] == 16;
}

bool Clusters(const Program& program) {
  const auto plan = xjit::PlanClusters(program, xjit::ClusterRules{.supported = xjit::OpIs(program, {"Neg", "Add"})});
  return plan.ok() && plan->cluster_count() == 1 && plan->cluster(0).empty() && plan->cluster(1) == plan->cluster(3);
}

bool Dedups(const Program& program) {
  const xjit::DedupRules rules{
      .pure = xjit::OpIs(program, {"Neg"}), .writes = xjit::Never{}, .aliases = xjit::Never{}, .stores = xjit::Never{}};
  const auto plan = xjit::PlanDedup(program, rules);
  return plan.ok() && plan->survivor(2) == 1;
}

bool EncapsulatesAndConfigures(const Program& program) {
  const xjit::EncapsulationRules rules{
      .cluster = [&](xjit::NodeId node) { return program[node].cluster; },
      .device = [](xjit::NodeId) { return std::optional(xjit::DeviceName{.type = "CPU"}); },
  };
  const auto plan = xjit::PlanEncapsulation(program, rules);
  if (!plan.ok() || plan->launches().size() != 1) return false;
  const auto& launch = plan->launches()[0];
  return xjit::LaunchConfig::Create({.type = "CPU"}, xjit::FunctionLayout::FromKinds(launch.name, launch.input_kinds))
      .ok();
}

bool Stores() {
  const std::filesystem::path folder = std::filesystem::current_path() / "consumer-store";
  auto store = xjit::DiskStore::Open(folder);
  const bool empty = store.ok() && store->List().ok() && store->List()->empty();
  return std::filesystem::remove_all(folder) > 0 && empty;
}

bool RejectsAnotherPlatform() {
  const auto validator = xjit::CallValidator::Create(*xjit::TensorFlowTarget("tf-2.19"));
  return validator.ok() && validator->Check({.module = "module {}", .version = 9, .platforms = {"TPU"}}).verdict ==
                               xjit::CallVerdict::kRejected;
}

}  // namespace

int main() {
  const Program program = {
      {"Input", {}, ""}, {"Neg", {{0}}, "step"}, {"Neg", {{0}}, "step"}, {"Add", {{1}, {2}}, "step"}};
  const bool right = Gathers() && LooksUp() && Dedups(program) && Clusters(program) &&
                     EncapsulatesAndConfigures(program) && Stores() && RejectsAnotherPlatform();
  if (!right) return 1;
  std::cout << "xjit " << XJIT_VERSION_MAJOR << '.' << XJIT_VERSION_MINOR << '.' << XJIT_VERSION_PATCH << '\n';
}
