// What encapsulation of a TensorFlow graph is told, and what it reports.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace xjit {

struct TensorFlowEncapsulationOptions {
  /// Nodes, or their outputs, that the caller fetches. If empty, the nodes that nothing reads.
  std::vector<std::string> keep = {};
  bool soft_placement = false;
  /// Also clusters what no mark or jit scope asks to compile.
  bool auto_cluster = false;
};

struct EncapsulationSummary {
  struct Override {
    std::string node;
    std::string device;  ///< What it asked for.
  };
  /// Tensors have the names that they had before.
  struct Launch {
    std::string name, function, device, why;
    std::size_t members = 0;
    std::vector<std::string> constants = {}, arguments = {}, resources = {}, results = {};
    std::vector<Override> overridden = {};
    std::string in_function = {};  ///< The function that holds the launch node; empty for the graph itself.
  };
  /// The nodes of one op that clustering left out for one reason.
  struct LeftOut {
    std::string op, why, example;
    std::size_t count = 0;
  };

  std::vector<Launch> launches;
  std::vector<std::string> left_outside;  ///< Nodes that name a cluster, but cannot be in one.
  /// Nodes that name a cluster in a function that can hold no launch, such as one that XLA compiles as a whole.
  std::size_t clustered_in_functions = 0;
  std::vector<LeftOut> left_out;          ///< The commonest first.
  std::vector<std::string> jit_compiled;  ///< The functions that are `jit_compile=True`, which are left alone.
  std::size_t launches_before = 0;        ///< Those that the graph had already.
};

/// A node of the graph after encapsulation, for drawing it.
struct OutlineNode {
  std::string name, op;
  std::string in_function;  ///< Empty for the graph itself.
  std::string device;
  std::size_t members = 0;                                    ///< Of a new launch; 0 for any other node.
  bool resource = false;                                      ///< It gives the handle of a variable or the like.
  std::vector<std::size_t> inputs = {}, control_inputs = {};  ///< Places in the outline.
};

}  // namespace xjit
