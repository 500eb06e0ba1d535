#pragma once

namespace xjit::tools {

enum class ExitStatus {
  kDone = 0,  // Or accepted.
  kRejected = 1,
  kBadInput = 2,  // Bad arguments, or an unreadable or malformed file.
  kUnknown = 3,
};

}  // namespace xjit::tools
