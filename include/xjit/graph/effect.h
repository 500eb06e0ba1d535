// State: what a node does to it, and what orders those accesses.
#pragma once

#include <cstdint>

namespace xjit {

/// What decides whether a node runs before or after a write.
enum class ExecutionOrder {
  kProgram,   ///< More than the edges, such as its place in a list of instructions.
  kDataflow,  ///< The data and control edges alone.
};

/// What a node does to the variables whose handles it takes or, if it takes none, to any state at all.
enum class Effect : std::uint8_t {
  kNone,
  kRead,
  kWrite,
  kUpdate,   ///< Reads, and then writes.
  kInPlace,  ///< Writes no variable, but the buffer of an input, which any other node may read.
};

namespace detail {

constexpr bool ReadsState(Effect effect) { return effect == Effect::kRead || effect == Effect::kUpdate; }
constexpr bool WritesState(Effect effect) { return effect == Effect::kWrite || effect == Effect::kUpdate; }

}  // namespace detail
}  // namespace xjit
