// The compiler: for one cluster and one set of shapes, a list of lookup plans and Eigen operations over one arena.
#pragma once

#include <xjit/launch.h>
#include <xjit/lookup.h>

#include <Eigen/Core>
#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir.h"

namespace example {

class Backend {
 public:
  using Tensor = example::Tensor;

  /// Where a value lives: in an input of the launch, or else at an offset in the arena.
  struct Slot {
    std::int64_t rows = 0, columns = 0, offset = 0;
    int input = -1;
  };
  struct Step {
    Op op;
    Slot a, b, out = {};
    std::optional<xjit::LookupPlan> lookup = {};
  };
  struct Executable {
    std::vector<Step> steps;
    std::vector<Slot> results;
    std::int64_t arena_size = 0;
  };

  static bool Supports(Op op) { return op != Op::kInput && op != Op::kVariable && op != Op::kSubtractMedian; }

  /// Borrows both.
  Backend(const Graph& graph, const std::vector<Cluster>& clusters) : graph_(graph), clusters_(clusters) {}

  absl::StatusOr<Executable> Compile(const xjit::Signature& signature) const {
    const Cluster& cluster = *std::ranges::find(clusters_, signature.config().function().name, &Cluster::name);
    std::map<xjit::NodeId, Slot> slots;
    for (int i = 0; const xjit::InputSpec& input : signature.inputs()) {
      slots[cluster.inputs[i].node] = {.rows = input.dims[0], .columns = input.dims[1], .input = i};
      ++i;
    }
    Executable executable;
    for (const xjit::NodeId id : cluster.body) {
      const Node& node = graph_[id];
      Step step{node.op, {}, {}};
      if (!node.inputs.empty()) step = {node.op, slots[node.inputs.front().node], slots[node.inputs.back().node]};
      if (absl::Status status = Plan(node, step); !status.ok()) return xjit::WithContext(status, node.name);
      if (node.op != Op::kInplaceAdd) {
        step.out.offset = executable.arena_size;
        executable.arena_size += step.out.rows * step.out.columns;
      }
      slots[id] = executable.steps.emplace_back(step).out;
    }
    for (const xjit::Value result : cluster.results) executable.results.push_back(slots[result.node]);
    return executable;
  }

  std::size_t SizeInBytes(const Executable& executable) const {
    return sizeof executable + executable.steps.capacity() * sizeof(Step) +
           executable.results.capacity() * sizeof(Slot);
  }

  absl::Status Run(const Executable& executable, xjit::Call<Tensor>& call, std::vector<Tensor>& results) const {
    using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    Eigen::VectorXf arena(executable.arena_size);
    const auto read = [&](const Slot& slot) {
      const float* data = slot.input < 0 ? arena.data() + slot.offset : call.input(slot.input)->values.data();
      return Eigen::Map<const Matrix>(data, slot.rows, slot.columns);
    };
    const auto copy = [&](const Slot& slot) {
      return Tensor{slot.rows, slot.columns, {read(slot).data(), read(slot).data() + read(slot).size()}};
    };
    for (const auto& [op, a, b, slot, lookup] : executable.steps) {
      Eigen::Map<Matrix> out(arena.data() + slot.offset, slot.rows, slot.columns);
      if (op == Op::kEmbed) {
        const std::array<int, 2> one_bag = {0, static_cast<int>(b.rows)};
        const xjit::Bags bags{call.input(b.input)->ids, one_bag};
        const std::span row(out.data(), out.size());
        if (auto status = lookup->Run(xjit::Cpu{}, call.input(a.input)->values, bags, row); !status.ok()) return status;
      }
      if (op == Op::kZeros) out.setZero();
      if (op == Op::kMatMul) out.noalias() = read(a) * read(b);
      if (op == Op::kTanh) out = read(a).array().tanh();
      if (op == Op::kRowCount) out.setConstant(a.rows);
      if (op == Op::kInplaceAdd || op == Op::kAssignAdd) out = read(a) + read(b);
      if (op == Op::kAssignAdd) call.Update(a.input, copy(slot));
    }
    for (const Slot& result : executable.results) results.push_back(copy(result));
    return absl::OkStatus();
  }

 private:
  /// Settles the shape of the step's result, so that `Run` need check nothing.
  static absl::Status Plan(const Node& node, Step& step) {
    const auto& [op, a, b, unused_out, unused_lookup] = step;
    step.out = {a.rows, a.columns};
    if (op == Op::kZeros) step.out = {1, node.columns};
    if (op == Op::kRowCount) step.out = {1, 1};
    if (op == Op::kMatMul) step.out.columns = b.columns;
    if (op == Op::kInplaceAdd) step.out = a;
    if (op == Op::kEmbed) {
      const xjit::Lookup mean({.pooling = xjit::Pooling::kMean});
      absl::StatusOr<xjit::LookupPlan> plan =
          mean.Plan({.rows = a.rows, .width = a.columns, .bags = 1, .indices = b.rows});
      if (!plan.ok()) return plan.status();
      step.out.rows = 1;
      step.lookup = *plan;
    }
    const bool adds = op == Op::kInplaceAdd || op == Op::kAssignAdd;
    const bool fits = op == Op::kMatMul ? a.columns == b.rows : !adds || (a.rows == b.rows && a.columns == b.columns);
    return fits ? absl::OkStatus() : absl::InvalidArgumentError("the shapes of its operands do not agree");
  }

  const Graph& graph_;
  const std::vector<Cluster>& clusters_;
};

}  // namespace example
