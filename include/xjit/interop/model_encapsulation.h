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
  };

  std::vector<Launch> launches;
  std::vector<std::string> left_outside;   ///< Nodes that name a cluster, but cannot be in one.
  std::size_t clustered_in_functions = 0;  ///< Nodes that name a cluster in a function body, which is left as it is.
};

}  // namespace xjit
