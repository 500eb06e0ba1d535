// Conditionals and loops that are made of nodes, as in TensorFlow 1.
#pragma once

#include <xjit/graph/graph.h>

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace xjit {

/// A copy of any kind of string, so that a rule may make the name up as it is asked.
class LoopName {
 public:
  LoopName() = default;
  template <std::convertible_to<std::string_view> Text>
  LoopName(const Text& text) : text_(std::string_view(text)) {}

  operator std::string_view() const { return text_; }
  bool empty() const { return text_.empty(); }

 private:
  std::string text_;
};

/// A node's part in dataflow conditionals and loops. An op that holds its branches or body as functions has none.
struct ControlFlow {
  enum Kind : std::uint8_t {
    kNone,
    kSwitch,  ///< Only one of its outputs is live, and a node with a dead input does not run.
    kMerge,   ///< Runs if any of its data inputs is live.
    kEnter,   ///< Passes a value into a loop.
    kExit,    ///< Passes a value out of the innermost loop.
  };
  Kind kind = kNone;
  /// Of a Switch. Switches with the same predicate take the same side; one without is like no other.
  Value predicate = {};
  std::uint32_t sides = 2;  ///< Of a Switch.
  LoopName loop = {};       ///< Of an Enter, which must have one.
};

}  // namespace xjit
