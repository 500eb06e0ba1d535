#include <xjit/encapsulate.h>

#include <iostream>
#include <optional>
#include <string>
#include <vector>

struct Node {
  std::string name, op;
  std::vector<xjit::Value> inputs = {};
  std::string cluster = {};
  std::optional<xjit::DeviceName> device = {};
};
using Program = std::vector<Node>;

template <>
struct xjit::GraphTraits<Program> {
  static std::size_t NodeCount(const Program& p) { return p.size(); }
  static const std::vector<Value>& Inputs(const Program& p, NodeId n) { return p[n].inputs; }
  static const std::string& Op(const Program& p, NodeId n) { return p[n].op; }
  static const std::string& Name(const Program& p, NodeId n) { return p[n].name; }
};

int main() {
  const Program program = {
      {"x", "Input"},
      {"shape", "Input"},
      {"total", "Variable", {}, "", xjit::DeviceName{.type = "GPU", .number = 1}},
      {"flat", "Reshape", {{0}, {1}}, "step", xjit::DeviceName{.job = "worker"}},
      {"square", "Mul", {{3}, {3}}, "step"},
      {"sum", "AssignAdd", {{2}, {4}}, "step"},
  };

  const xjit::EncapsulationRules rules{
      .cluster = [&](xjit::NodeId node) { return program[node].cluster; },
      .device = [&](xjit::NodeId node) { return program[node].device; },
      .variable = [&](xjit::Value value) { return program[value.node].op == "Variable" ? value.node : xjit::kNoNode; },
      .needs_constant = xjit::AllOf(xjit::OpIs(program, {"Reshape"}), xjit::InputIs(1)),
      .fetched = {{.node = 5}},
  };
  const auto plan = xjit::PlanEncapsulation(program, rules);
  if (!plan.ok()) {
    std::cerr << plan.status() << '\n';
    return 1;
  }
  for (const auto& launch : plan->launches()) {
    std::cout << launch.name << " runs on " << launch.device->ToString() << ": " << ExplainDevice(program, launch)
              << '\n';
    for (std::size_t i = 0; i < launch.inputs.size(); ++i) {
      std::cout << "  " << NameOf(launch.input_kinds[i]) << ' ' << program[launch.inputs[i].node].name << '\n';
    }
  }
  return plan->launches().at(0).device == xjit::DeviceName{.job = "worker", .type = "GPU", .number = 1} ? 0 : 1;
}
