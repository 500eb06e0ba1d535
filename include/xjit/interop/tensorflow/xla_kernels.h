// The generated table of XLA's kernels for TensorFlow's ops, and its notation.
#pragma once

#include <xjit/graph/device_name.h>
#include <xjit/interop/detail/table_cells.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

namespace xjit::detail::tf {

/// Why an op that XLA can compile is compiled only where a mark puts it in a cluster.
enum Caveat : std::uint8_t { kNoCaveat, kChangesMeaning, kSizeFromData, kWeakKernel, kNotArithmetic };

/// A kernel is spelled `T=1e`: for each attribute that is a type or a list of them, the DataTypes that it may hold as
/// the bits of a hexadecimal number. Null if there is none.
struct KernelRow {
  const char* name;
  Caveat caveat;
  const char* cpu;
  const char* gpu;
};

/// Sorted by name.
inline constexpr KernelRow kXlaKernels[] = {
#include <xjit/interop/tensorflow/xla_kernels.inc>
};

enum Backend : std::uint8_t { kCpu, kGpu };
inline constexpr std::array<Backend, 2> kBackends = {kCpu, kGpu};

/// Whether `device` may turn out to be one of `backend`. Of other types, such as TPUs, the table knows nothing.
inline bool MayBe(const std::optional<DeviceName>& device, Backend backend) {
  return !device || !device->type || device->type->ends_with(backend == kCpu ? "CPU" : "GPU");
}

struct TypeConstraint {
  std::string_view attribute;
  std::uint64_t types = 0;

  bool Allows(int type) const { return type >= 0 && type < 64 && (types >> type & 1) != 0; }
};

/// A row of the table, parsed.
struct XlaOp {
  Caveat caveat = kNoCaveat;
  std::array<std::optional<std::vector<TypeConstraint>>, 2> kernels = {};  ///< By Backend.

  static XlaOp Named(std::string_view name) {
    const KernelRow* row =
        std::ranges::lower_bound(kXlaKernels, name, {}, [](const KernelRow& r) { return std::string_view(r.name); });
    if (row == std::end(kXlaKernels) || row->name != name) return {};
    return {row->caveat, {Parse(row->cpu), Parse(row->gpu)}};
  }

 private:
  static std::optional<std::vector<TypeConstraint>> Parse(const char* cell) {
    if (cell == nullptr) return std::nullopt;
    std::vector<TypeConstraint> constraints;
    detail::ForEachWord(cell, [&](std::string_view word) {
      const std::size_t split = word.find('=');
      constraints.push_back({word.substr(0, split)});
      std::from_chars(word.data() + split + 1, word.data() + word.size(), constraints.back().types, 16);
    });
    return constraints;
  }
};

}  // namespace xjit::detail::tf
