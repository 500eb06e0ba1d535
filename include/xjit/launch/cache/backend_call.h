// Calling the user's code from the cache, which must go on if that throws.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <xjit/launch/cache/hit_table.h>

#include <cstddef>
#include <exception>

namespace xjit::detail {

struct SizedExecutable {
  AnyExecutable executable = nullptr;
  std::size_t bytes = 0;
};

/// The status or StatusOr that `call` returns, or an error that says that `who` threw.
template <class Call>
auto CatchAsStatus([[maybe_unused]] const char* who, Call call) -> decltype(call()) {
#ifdef __cpp_exceptions
  try {
    return call();
  } catch (const std::exception& exception) {
    return absl::InternalError(absl::StrCat(who, " threw: ", exception.what()));
  } catch (...) {
    return absl::InternalError(absl::StrCat(who, " threw"));
  }
#else
  return call();
#endif
}

}  // namespace xjit::detail
