// Declares the operators, and runs them on PyTorch's own threads.
#include "torch_bag_op.h"
#include "torch_op.h"

namespace torch_op {
namespace {

struct TorchThreads {
  int concurrency() const { return static_cast<int>(torch::stable::get_num_threads()); }
  void ParallelFor(int count, absl::FunctionRef<void(int)> task) const {
    torch::stable::parallel_for(0, count, /*grain_size=*/1, [&](std::int64_t begin, std::int64_t end) {
      while (begin < end) task(static_cast<int>(begin++));
    });
  }
};

constexpr TorchThreads kThreads;

absl::Status Forward(const xjit::GatherPlan& plan, const Tensor& params, const Tensor& indices, const Tensor& out) {
  return plan.Run(xjit::Cpu{kThreads}, View(params), View(indices), View(out));
}

absl::Status Backward(const xjit::GatherPlan& plan, const Tensor& upstream, const Tensor& indices, const Tensor& out) {
  return plan.RunGradient(xjit::Cpu{kThreads}, View(upstream), View(indices), View(out));
}

struct OnCpu {
  static absl::Status Run(const Tensor& /*table*/, const auto& work) { return work(xjit::Cpu{kThreads}); }
};

}  // namespace

STABLE_TORCH_LIBRARY(xjit, library) {
  library.def("gather(Tensor params, Tensor indices, int axis, int batch_dims, str out_of_range) -> Tensor");
  library.def(
      "gather_gradient(Tensor upstream, Tensor indices, SymInt[] params_shape, int axis, int batch_dims, "
      "str out_of_range) -> Tensor");
  const std::string lookup =
      "Tensor table, Tensor indices, Tensor offsets, Tensor? weights, str mode, int? padding_row";
  library.def(("embedding_bag(" + lookup + ") -> Tensor").c_str());
  library.def(("embedding_bag_table_gradient(Tensor upstream, " + lookup + ") -> (Tensor, Tensor, Tensor)").c_str());
  library.def(("embedding_bag_weights_gradient(Tensor upstream, " + lookup + ") -> Tensor").c_str());
}

STABLE_TORCH_LIBRARY_IMPL(xjit, CPU, library) {
  library.impl("gather", TORCH_BOX(&Gather<Forward>));
  library.impl("gather_gradient", TORCH_BOX(&Gradient<Backward>));
  library.impl("embedding_bag", TORCH_BOX(&EmbeddingBag<OnCpu>));
  library.impl("embedding_bag_table_gradient", TORCH_BOX(&TableGradient<OnCpu>));
  library.impl("embedding_bag_weights_gradient", TORCH_BOX(&WeightsGradient<OnCpu>));
}

}  // namespace torch_op
