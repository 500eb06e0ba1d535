#include <xjit/dedup.h>

#include <iostream>
#include <string>
#include <vector>

struct Instruction {
  std::string name, op;
  std::vector<xjit::Value> operands = {};  // Each is {instruction, output}.
  float literal = 0;
};
using Program = std::vector<Instruction>;

template <>
struct xjit::GraphTraits<Program> {
  static std::size_t NodeCount(const Program& p) { return p.size(); }
  static const std::vector<Value>& Inputs(const Program& p, NodeId n) { return p[n].operands; }
  static const std::string& Op(const Program& p, NodeId n) { return p[n].op; }
  static const std::string& Name(const Program& p, NodeId n) { return p[n].name; }
  static float Attributes(const Program& p, NodeId n) { return p[n].literal; }
};

int main() {
  Program program = {
      {"x", "Input"},                     // 0
      {"one", "Constant", {}, 1},         // 1
      {"uno", "Constant", {}, 1},         // 2
      {"before", "Neg", {{0}}},           // 3
      {"add", "InplaceAdd", {{0}, {2}}},  // 4
      {"after", "Neg", {{0}}},            // 5
  };
  const xjit::DedupRules rules{
      .pure = xjit::OpIs(program, {"Constant", "Neg"}),
      .writes = xjit::AllOf(xjit::OpIs(program, {"InplaceAdd"}), xjit::InputIs(0)),
      .aliases = xjit::AllOf(xjit::OpIs(program, {"InplaceAdd"}), xjit::InputIs(0)),
      .stores = xjit::Never{},  // This IR has no variables.
  };
  const absl::StatusOr<xjit::DedupPlan> plan = xjit::PlanDedup(program, rules);
  if (!plan.ok()) {
    std::cerr << plan.status() << '\n';
    return 1;
  }
  std::cout << plan->Explain(program, 1, 2) << '\n' << plan->Explain(program, 3, 5) << '\n';

  for (Instruction& instruction : program) {
    for (xjit::Value& operand : instruction.operands) operand.node = plan->survivor(operand.node);
  }
  return plan->removed_count() == 1 && program[4].operands[1].node == 1 ? 0 : 1;
}
