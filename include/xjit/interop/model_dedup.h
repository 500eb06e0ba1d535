// What dedup of a TensorFlow graph and of an ONNX model have in common: options, plan and summary.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <xjit/dedup.h>

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit {

/// What one of the user's own ops does. It also overrides what is known of a built-in op of that name.
struct OpDeclaration {
  std::string name = {};  ///< In ONNX, "domain.Op".
  bool pure = false;
  bool commutative = false;
  bool fresh = false;                    ///< No output shares a buffer with an input, or with anything stored.
  std::vector<std::size_t> writes = {};  ///< The inputs that it writes in place.
};

struct ModelDedupOptions {
  /// Nodes, or their outputs, that the caller fetches or feeds.
  std::vector<std::string> keep = {};
  std::vector<OpDeclaration> ops = {};
};

struct DedupSummary {
  struct Count {
    std::size_t before = 0;
    std::size_t after = 0;
  };
  struct Held {
    std::size_t count = 0;
    std::string example;
  };

  Count nodes;  ///< Outside functions.
  Count function_nodes;
  Count initializers;  ///< ONNX only.
  std::map<std::string, std::size_t> merged_by_op;
  std::map<std::pair<std::string, Hold>, Held> held_by_op;
};

namespace detail {

/// The count that a node adds to. Null for one that is removed, or is only an adapter's stand-in.
using Counter = DedupSummary::Count DedupSummary::*;

}  // namespace detail

/// A plan together with its model, which it borrows and which must not change until the plan is applied.
template <class Adapter>
class ModelDedup {
 public:
  ModelDedup(detail::PlanKey, Adapter adapter, DedupPlan plan) : adapter_(std::move(adapter)), plan_(std::move(plan)) {}

  /// Why the two named nodes merge or stay apart. Errors: kUnknownName.
  absl::StatusOr<std::string> Explain(std::string_view a, std::string_view b) const;

  /// Costs about as much as planning.
  DedupSummary Summarize() const;

  /// Rewrites `model`, and uses the plan up. Errors: `model` is not the object that was planned; nothing changes.
  absl::Status Apply(typename Adapter::Model& model) &&;

 private:
  Adapter adapter_;
  DedupPlan plan_;
};

// Defined outside the class, so that `extern template` spares a program their instantiation.

template <class Adapter>
absl::StatusOr<std::string> ModelDedup<Adapter>::Explain(std::string_view a, std::string_view b) const {
  const NodeId first = adapter_.Find(a), second = adapter_.Find(b);
  if (first != kNoNode && second != kNoNode) return plan_.Explain(adapter_, first, second);
  const std::string_view unknown = first == kNoNode ? a : b;
  return detail::GraphFailure(GraphError::kUnknownName, "cannot explain '", unknown, "': no node has that name",
                              adapter_.Suggest(unknown));
}

template <class Adapter>
DedupSummary ModelDedup<Adapter>::Summarize() const {
  using Traits = GraphTraits<Adapter>;
  DedupSummary summary;
  const std::vector<detail::Counter> after = adapter_.CountersAfter(plan_);
  for (NodeId node = 0; node < after.size(); ++node) {
    const detail::Counter before = adapter_.CounterOf(node);
    if (before == nullptr) continue;
    ++(summary.*before).before;
    ++(after[node] != nullptr ? (summary.*after[node]).after
                              : summary.merged_by_op[std::string(Traits::Op(adapter_, node))]);
  }
  for (const HeldPair& pair : plan_.HeldBack(adapter_)) {
    if (after[pair.node] == nullptr) continue;
    DedupSummary::Held& held = summary.held_by_op[{std::string(Traits::Op(adapter_, pair.node)), pair.hold}];
    if (held.count++ == 0) held.example = plan_.Explain(adapter_, pair.twin, pair.node);
  }
  return summary;
}

template <class Adapter>
absl::Status ModelDedup<Adapter>::Apply(typename Adapter::Model& model) && {
  if (&model != &adapter_.model()) return absl::FailedPreconditionError("the plan was made for another model");
  const Adapter adapter = std::move(adapter_);
  if (plan_.removed_count() > 0) adapter.Apply(plan_, model);
  return absl::OkStatus();
}

namespace detail {

template <class Adapter>
absl::StatusOr<ModelDedup<Adapter>> PlanModelDedup(absl::StatusOr<Adapter> adapter) {
  if (!adapter.ok()) return adapter.status();
  absl::StatusOr<DedupPlan> plan = xjit::PlanDedup(*adapter, adapter->Rules());
  if (!plan.ok()) return plan.status();
  return ModelDedup<Adapter>(PlanKey{}, *std::move(adapter), *std::move(plan));
}

}  // namespace detail
}  // namespace xjit
