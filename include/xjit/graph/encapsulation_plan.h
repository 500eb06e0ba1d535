// What encapsulation decided.
#pragma once

#include <absl/status/status.h>
#include <xjit/core/input_kind.h>
#include <xjit/graph/detail/graph_stamp.h>
#include <xjit/graph/device_name.h>
#include <xjit/graph/encapsulate/clusters.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace xjit {

/// What ties a node's device to a launch's.
enum class Tie : std::uint8_t {
  kMember,        ///< Of this cluster, or of one that must share its device.
  kColocated,     ///< With a member or a variable, directly or not.
  kVariable,      ///< It makes a variable that a member uses.
  kVariableUser,  ///< It uses such a variable outside the cluster.
};

template <class Device>
struct DeviceRequest {
  NodeId node;
  Tie tie;
  Device device;
};

/// The node that replaces one cluster. It speaks of the nodes and values of the graph as it was planned, so any of
/// them may belong to another cluster; a list of nodes names each other cluster at most once.
template <class Device>
struct LaunchNode {
  std::string name;
  /// The members, each after those that it waits for.
  std::vector<NodeId> body;

  /// Constants, then arguments, then resources; each group by the producer's name, then by port.
  std::vector<Value> inputs;
  /// One for each input, as `FunctionLayout::FromKinds` takes them.
  std::vector<InputKind> input_kinds;
  /// The members' values that are read outside or fetched, by name and port.
  std::vector<Value> results;
  std::vector<NodeId> control_inputs;   ///< It waits for these.
  std::vector<NodeId> control_outputs;  ///< These wait for it.
  std::vector<NodeId> colocated;        ///< Outside nodes that were colocated with a member.

  /// Nothing if it may run anywhere.
  std::optional<Device> device;
  /// The requests that make up `device`: each adds something to those before it.
  std::vector<DeviceRequest<Device>> reasons;
  /// The requests that soft placement did not meet. One from outside all clusters is listed by only one launch.
  std::vector<DeviceRequest<Device>> overridden;
};

namespace detail {

/// How the edges of the graph map to the inputs and results of launches.
struct Wiring {
  static constexpr std::uint32_t kInside = -1;

  std::vector<std::size_t> first_edge;       ///< By node, and one more: its start in `input_of_edge`.
  std::vector<std::uint32_t> input_of_edge;  ///< An index into the launch's inputs, or kInside.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> results_of_node;  ///< A range of the launch's results.
  std::vector<bool> constant;                                            ///< By node.
};

template <class Device>
struct Encapsulation {
  GraphStamp stamp;
  Clusters clusters;
  std::vector<NodeId> order;
  std::vector<LaunchNode<Device>> launches;  ///< By cluster.
  Wiring wiring;
};

}  // namespace detail

/// The plan owns its data. A node that the planned graph lacked is in no launch.
template <class Device = DeviceName>
class EncapsulationPlan {
 public:
  explicit EncapsulationPlan(detail::Encapsulation<Device> parts) : parts_(std::move(parts)) {}

  /// Fails with kOtherGraph if `graph` differs from the planned one in its size or in a sample of its nodes.
  template <Graph G>
  absl::Status CheckMadeFor(const G& graph) const {
    return parts_.stamp.Check(graph);
  }

  const std::vector<LaunchNode<Device>>& launches() const { return parts_.launches; }

  /// An order in which the graph can run afterwards: it has every node, and each launch's `body` in one piece.
  const std::vector<NodeId>& order() const { return parts_.order; }

  /// Null for a node that stays outside.
  const LaunchNode<Device>* LaunchOf(NodeId node) const {
    return IsMember(node) ? &parts_.launches[parts_.clusters.Of(node)] : nullptr;
  }

  /// Which of its launch's inputs a member reads as its input number `input`; nothing if it reads another member.
  std::optional<std::size_t> InputIndex(NodeId member, std::size_t input) const {
    const std::vector<std::size_t>& first_edge = parts_.wiring.first_edge;
    if (!IsMember(member) || input >= first_edge[member + 1] - first_edge[member]) return std::nullopt;
    const std::uint32_t index = parts_.wiring.input_of_edge[first_edge[member] + input];
    return index == detail::Wiring::kInside ? std::nullopt : std::optional<std::size_t>(index);
  }

  /// Which result of `LaunchOf(value.node)` it is, if any.
  std::optional<std::size_t> ResultIndex(Value value) const {
    if (!IsMember(value.node)) return std::nullopt;
    const auto [begin, end] = parts_.wiring.results_of_node[value.node];
    if (begin == end) return std::nullopt;
    const Value* results = LaunchOf(value.node)->results.data();
    const Value* found = std::lower_bound(results + begin, results + end, value);
    return found != results + end && *found == value ? std::optional<std::size_t>(found - results) : std::nullopt;
  }

  /// Whether the compiler must work out a value of this member, because another needs it as a constant.
  bool IsConstant(NodeId member) const { return IsMember(member) && parts_.wiring.constant[member]; }

 private:
  bool IsMember(NodeId node) const { return node < parts_.order.size() && parts_.clusters.Has(node); }

  detail::Encapsulation<Device> parts_;
};

}  // namespace xjit
