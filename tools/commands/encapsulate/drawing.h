#pragma once

#include <xjit/interop/tensorflow_encapsulate.h>

#include <string>
#include <vector>

namespace xjit::tools {

/// A Graphviz file with one outline for each graph of a model.
std::string Draw(const std::vector<std::vector<OutlineNode>>& outlines);

}  // namespace xjit::tools
