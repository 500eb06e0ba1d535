// The generated table of TensorFlow's ops, and its notation.
#pragma once

#include <xjit/interop/detail/table_cells.h>
#include <xjit/interop/tensorflow/arguments.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <vector>

namespace xjit::detail::tf {

enum OpFlags : std::uint8_t {
  kStateful = 1,     // Has an effect, or is otherwise not to be merged.
  kCommutative = 2,  // For some element types.
  kFresh = 4,        // No output shares a buffer with anything else, even once TensorFlow has simplified the graph.
  kWritesFirst = 8,  // Writes its first input in place.
  kNoStore = 16,     // Although stateful, it neither stores its inputs nor returns stored buffers.
  kOpaque = 32,      // May do anything.
  kSeemsPure = 64,   // Although it is not pure, TensorFlow merges two that are equal.
  kAllocates = 128,  // Fresh, and on Grappler's own list of ops that always allocate.
};

/// Arguments are spelled `name:T`, `name*N:T` (as many tensors as the attribute N says) or `name#T` (one for each type
/// in the attribute T). The T after a colon is an attribute, or the number of a DataType. Marks come first, in this
/// order: `-` its buffer is not passed on, `!` XLA needs its value, `?` XLA reads only its shape, `@` a reference, `&`
/// a resource. Defaults are spelled as in AppendAttrValue.
struct OpRow {
  const char* name;
  int flags;
  const char* inputs;
  const char* outputs;
  const char* defaults;
};

/// Sorted by name.
inline constexpr OpRow kOpTable[] = {
#include <xjit/interop/tensorflow/op_table.inc>
};

inline const OpRow* FindOpRow(std::string_view name) {
  const OpRow* row =
      std::ranges::lower_bound(kOpTable, name, {}, [](const OpRow& r) { return std::string_view(r.name); });
  return row != std::end(kOpTable) && row->name == name ? row : nullptr;
}

inline std::vector<Argument> ParseArguments(const char* cell) {
  std::vector<Argument> arguments;
  detail::ForEachWord(cell, [&](std::string_view word) {
    Argument& argument = arguments.emplace_back();
    const auto take = [&](char mark) {
      const bool marked = word.starts_with(mark);
      word.remove_prefix(marked ? 1 : 0);
      return marked;
    };
    argument.passed_on = !take('-');
    argument.constant = take('!');
    argument.only_shape = take('?');
    argument.reference = take('@');
    argument.handle = argument.reference || take('&');
    if (const std::size_t colon = word.find(':'); colon != std::string_view::npos) {
      argument.type = word.substr(colon + 1);
      word = word.substr(0, colon);
    }
    const std::size_t split = word.find_first_of("*#");
    argument.name = word.substr(0, split);
    if (split != std::string_view::npos) argument.length_attr = word.substr(split + 1);
  });
  return arguments;
}

}  // namespace xjit::detail::tf
