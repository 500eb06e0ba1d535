// Dedup on a small pointer-based IR: two buffers of zeros that are written in place stay apart, and the rest merges.
#include <xjit/dedup.h>

#include <deque>
#include <iostream>
#include <string>
#include <vector>

// The IR, as its owner wrote it.
struct Instruction {
  std::string name, op;
  std::vector<Instruction*> operands = {};
  int literal = 0;
  unsigned position = 0;
};

struct Program {
  std::deque<Instruction> instructions;

  Instruction* Add(Instruction instruction) {
    instruction.position = instructions.size();
    return &instructions.emplace_back(std::move(instruction));
  }
};

// The adapter.
template <>
struct xjit::GraphTraits<Program> {
  static std::size_t NodeCount(const Program& p) { return p.instructions.size(); }
  static auto Inputs(const Program& p, NodeId n) {
    return p.instructions[n].operands | std::views::transform([](const Instruction* i) { return Value{i->position}; });
  }
  static const std::string& Op(const Program& p, NodeId n) { return p.instructions[n].op; }
  static const std::string& Name(const Program& p, NodeId n) { return p.instructions[n].name; }
  static int Attributes(const Program& p, NodeId n) { return p.instructions[n].literal; }
};

absl::StatusOr<xjit::DedupPlan> Plan(const Program& program) {
  const xjit::DedupRules rules{
      .pure = xjit::OpIs(program, {"Constant", "Zeros", "Reshape"}),
      .writes = xjit::AllOf(xjit::OpIs(program, {"InplaceAdd"}), xjit::InputIs(0)),
      .aliases = xjit::AllOf(xjit::OpIs(program, {"Reshape", "InplaceAdd"}), xjit::InputIs(0)),
      .stores = xjit::Never{},  // This IR has no variables.
  };
  return xjit::PlanDedup(program, rules);
}

void Apply(const xjit::DedupPlan& plan, Program& program) {
  for (Instruction& instruction : program.instructions) {
    for (Instruction*& operand : instruction.operands) {
      operand = &program.instructions[plan.survivor(operand->position)];
    }
  }
}

int main() {
  Program program;
  Instruction* zeros1 = program.Add({"zeros1", "Zeros"});
  Instruction* zeros2 = program.Add({"zeros2", "Zeros"});
  Instruction* ten1 = program.Add({"ten1", "Constant", {}, 10});
  Instruction* ten2 = program.Add({"ten2", "Constant", {}, 10});
  program.Add({"acc1", "InplaceAdd", {zeros1, ten1}});
  const Instruction* acc2 = program.Add({"acc2", "InplaceAdd", {program.Add({"r", "Reshape", {zeros2}}), ten2}});

  const absl::StatusOr<xjit::DedupPlan> plan = Plan(program);
  if (!plan.ok()) {
    std::cerr << plan.status() << '\n';
    return 1;
  }
  std::cout << plan->Explain(program, zeros1->position, zeros2->position) << '\n'
            << plan->Explain(program, ten1->position, ten2->position) << '\n';
  Apply(*plan, program);
  std::cout << "acc2 now adds " << acc2->operands[1]->name << '\n';
  return plan->removed_count() == 1 && acc2->operands[1] == ten1 ? 0 : 1;
}
