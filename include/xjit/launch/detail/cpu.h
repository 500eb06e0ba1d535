// What it takes to give each CPU its own cache lines.
#pragma once

#include <absl/hash/hash.h>

#include <cstddef>
#include <functional>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace xjit::detail {

inline constexpr std::size_t kCacheLine = 64;

inline std::size_t CurrentCpu() {
#ifdef __linux__
  return static_cast<std::size_t>(sched_getcpu());
#else
  return absl::HashOf(std::hash<std::thread::id>()(std::this_thread::get_id()));
#endif
}

}  // namespace xjit::detail
