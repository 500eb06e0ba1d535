#pragma once

#include <unistd.h>

#include <cstdint>
#include <iostream>

namespace xjit::tools {

/// Shows how far a long read or write has come, on one line of standard error, if that is a terminal.
class Progress {
 public:
  Progress(const char* activity, std::uint64_t total_bytes) : activity_(activity), total_(total_bytes) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (terminal_ && done_ >= kStep) std::cerr << "\r\x1b[K";
  }

  void Advance(std::uint64_t bytes) {
    const bool next_step = (done_ + bytes) / kStep > done_ / kStep;
    done_ += bytes;
    if (!terminal_ || !next_step) return;
    std::cerr << '\r' << activity_ << ": " << (done_ >> 20) << " of " << (total_ >> 20) << " MiB";
  }

 private:
  static constexpr std::uint64_t kStep = 16 << 20;

  const char* activity_;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace xjit::tools
