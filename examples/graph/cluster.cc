#include <xjit/cluster.h>

#include <iostream>
#include <string>
#include <vector>

struct Node {
  std::string name, op;
  std::vector<xjit::Value> inputs = {};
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
      {"x", "Input"},                 // 0
      {"square", "Mul", {{0}, {0}}},  // 1
      {"soft", "Tanh", {{1}}},        // 2
      {"sorted", "Sort", {{2}}},      // 3
      {"half", "Const"},              // 4
      {"scaled", "Mul", {{3}, {4}}},  // 5
      {"sum", "Add", {{2}, {5}}},     // 6
  };

  const xjit::ClusterRules rules{.supported = xjit::OpIs(program, {"Add", "Const", "Mul", "Tanh"})};
  const auto clusters = xjit::PlanClusters(program, rules);
  if (!clusters.ok()) {
    std::cerr << clusters.status() << '\n';
    return 1;
  }
  for (xjit::NodeId node = 0; node < program.size(); ++node) std::cout << clusters->Explain(program, node) << '\n';
  std::cout << clusters->Explain(program, 2, 6) << '\n';

  const auto launches = xjit::PlanEncapsulation(program, rules, *clusters, /*fetched=*/{{.node = 6}});
  return launches.ok() && launches->launches().size() == 2 ? 0 : 1;
}
