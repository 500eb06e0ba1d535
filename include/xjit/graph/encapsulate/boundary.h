// The edges that cross each cluster's boundary, as the inputs, results and control edges of its launch node.
#pragma once

#include <xjit/core/detail/algorithm.h>
#include <xjit/graph/detail/deadness.h>
#include <xjit/graph/encapsulate/clusters.h>
#include <xjit/graph/encapsulation_plan.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace xjit::detail {

template <Graph G, class Rules>
class BoundaryFinder {
 public:
  using Launch = LaunchNode<typename Rules::Device>;

  BoundaryFinder(const G& graph, const Rules& rules, const Clusters& clusters, const Deadness& deadness)
      : graph_(graph), rules_(rules), clusters_(clusters), deadness_(deadness) {}

  /// Sets everything in `launches` but their devices.
  Wiring Find(std::vector<Launch>& launches) && {
    const std::size_t count = GraphTraits<G>::NodeCount(graph_);
    wiring_.first_edge.resize(count);
    wiring_.results_of_node.resize(count);
    wiring_.constant.resize(count);
    for (NodeId node = 0; node < count; ++node) AddCrossingEdges(node, launches);
    wiring_.first_edge.push_back(wiring_.input_of_edge.size());
    for (const Value value : rules_.fetched) {
      if (clusters_.Has(value.node)) launches[clusters_.Of(value.node)].results.push_back(value);
    }
    for (const auto& [a, b] : rules_.colocated) Link(a, &Launch::colocated, b, &Launch::colocated, launches);

    for (ClusterId cluster = 0; cluster < clusters_.size(); ++cluster) {
      Launch& launch = launches[cluster];
      launch.name = clusters_.name(cluster);
      launch.body.assign(clusters_.members(cluster).begin(), clusters_.members(cluster).end());
      FindReads(cluster);
      SetInputs(launch, launches);
      SortResults(launch);
    }
    for (Launch& launch : launches) {
      for (auto* nodes : {&launch.control_inputs, &launch.control_outputs, &launch.colocated}) DropRepeats(*nodes);
    }
    return std::move(wiring_);
  }

 private:
  using NodeList = std::vector<NodeId> Launch::*;

  /// One data edge into the cluster.
  struct Read {
    Value value;
    NodeId variable;
    bool constant;
    std::size_t edge;
  };

  /// A would-be input or result, and for an input the run of `reads_` that it serves.
  struct Named {
    std::string name;
    Value value;
    InputKind kind = InputKind::kArgument;
    std::size_t begin = 0, end = 0;

    auto key() const { return std::tuple<int, const std::string&, Value>(GroupOf(kind), name, value); }
    bool operator<(const Named& other) const { return key() < other.key(); }
  };

  static int GroupOf(InputKind kind) { return kind == InputKind::kConstant ? 0 : kind == InputKind::kArgument ? 1 : 2; }

  void Link(NodeId a, NodeList of_a, NodeId b, NodeList of_b, std::vector<Launch>& launches) const {
    if (clusters_.Of(a) == clusters_.Of(b)) return;
    if (clusters_.Has(a)) (launches[clusters_.Of(a)].*of_a).push_back(b);
    if (clusters_.Has(b)) (launches[clusters_.Of(b)].*of_b).push_back(a);
  }

  void AddCrossingEdges(NodeId node, std::vector<Launch>& launches) {
    wiring_.first_edge[node] = wiring_.input_of_edge.size();
    for (const Value input : GraphTraits<G>::Inputs(graph_, node)) {
      if (clusters_.Has(node)) wiring_.input_of_edge.push_back(Wiring::kInside);
      if (clusters_.Has(input.node) && clusters_.Of(input.node) != clusters_.Of(node)) {
        launches[clusters_.Of(input.node)].results.push_back(input);
      }
    }
    detail::ForEachControlInput(graph_, node, [&](NodeId input) {
      Link(node, &Launch::control_inputs, input, &Launch::control_outputs, launches);
    });
  }

  /// Goes from readers to producers, since whatever a constant is computed from must be constant too.
  void FindReads(ClusterId cluster) {
    reads_.clear();
    const auto members = clusters_.members(cluster);
    for (auto member = members.rbegin(); member != members.rend(); ++member) {
      std::size_t index = 0;
      for (const Value input : GraphTraits<G>::Inputs(graph_, *member)) {
        const bool constant = rules_.needs_constant(*member, index) ||
                              (wiring_.constant[*member] && !rules_.reads_only_shape(*member, index));
        if (clusters_.Of(input.node) != cluster) {
          reads_.push_back({input, rules_.variable(input), constant, wiring_.first_edge[*member] + index});
        } else if (constant) {
          wiring_.constant[input.node] = true;
        }
        ++index;
      }
    }
  }

  bool FromSwitch(const Read& read) const { return deadness_.kind(read.value.node) == ControlFlow::kSwitch; }

  /// A compiler takes two resources for two variables, so all handles to one variable become one input. The launch
  /// still waits for the others: by a control edge or, since that cannot tell a Switch's sides apart, an unread input.
  void SetInputs(Launch& launch, std::vector<Launch>& launches) {
    std::ranges::sort(reads_, {},
                      [&](const Read& read) { return std::tuple(read.variable, !FromSwitch(read), read.value); });
    named_.clear();
    for (std::size_t begin = 0, end = 0; begin < reads_.size(); begin = end) {
      const Read& first = reads_[begin];
      const bool handle = first.variable != kNoNode;
      bool constant = false;
      for (;
           end < reads_.size() && (handle ? reads_[end].variable == first.variable : reads_[end].value == first.value);
           ++end) {
        const Read& read = reads_[end];
        constant |= read.constant;
        if (end == begin || read.value == reads_[end - 1].value) continue;
        if (FromSwitch(read)) {
          named_.push_back({detail::NodeName(graph_, read.value.node), read.value, InputKind::kResource});
        } else {
          Link(launch.body[0], &Launch::control_inputs, read.value.node, &Launch::control_outputs, launches);
        }
      }
      const InputKind kind = handle ? (constant ? InputKind::kConstantResource : InputKind::kResource)
                                    : (constant ? InputKind::kConstant : InputKind::kArgument);
      named_.push_back({detail::NodeName(graph_, first.value.node), first.value, kind, begin, end});
    }
    std::sort(named_.begin(), named_.end());
    launch.inputs.reserve(named_.size());
    launch.input_kinds.reserve(named_.size());
    for (const Named& input : named_) {
      for (std::size_t i = input.begin; i < input.end; ++i) {
        wiring_.input_of_edge[reads_[i].edge] = launch.inputs.size();
      }
      launch.inputs.push_back(input.value);
      launch.input_kinds.push_back(input.kind);
    }
  }

  void SortResults(Launch& launch) {
    std::vector<Value>& results = launch.results;
    detail::SortDistinct(results);
    named_.clear();
    for (const Value value : results) named_.push_back({detail::NodeName(graph_, value.node), value});
    std::sort(named_.begin(), named_.end());
    for (std::uint32_t i = 0; i < results.size(); ++i) {
      results[i] = named_[i].value;
      auto& [begin, end] = wiring_.results_of_node[results[i].node];
      if (begin == end) begin = i;
      end = i + 1;
    }
  }

  void DropRepeats(std::vector<NodeId>& nodes) const {
    const auto leader = [&](NodeId node) { return clusters_.Leader(node); };
    std::ranges::sort(nodes, {}, [&](NodeId node) { return std::pair(leader(node), node); });
    nodes.erase(std::ranges::unique(nodes, {}, leader).begin(), nodes.end());
  }

  const G& graph_;
  const Rules& rules_;
  const Clusters& clusters_;
  const Deadness& deadness_;
  Wiring wiring_;
  std::vector<Read> reads_;
  std::vector<Named> named_;
};

}  // namespace xjit::detail
