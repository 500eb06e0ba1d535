// A libFuzzer target for device names: up to three, one a line.
#include <absl/strings/str_split.h>
#include <xjit/graph/device_name.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

namespace {

using xjit::DeviceName;

void Require(bool condition) {
  if (!condition) std::abort();
}

std::optional<DeviceName> Merge(const std::optional<DeviceName>& a, const std::optional<DeviceName>& b) {
  return a && b ? a->Merge(*b) : std::nullopt;
}

}  // namespace

/// A name prints as text that reads the same, and no way of merging depends on the order.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::vector<std::string> lines =
      absl::StrSplit(absl::string_view(reinterpret_cast<const char*>(data), size), absl::MaxSplits('\n', 2));
  lines.resize(3);
  std::vector<DeviceName> names;
  for (const std::string& line : lines) {
    const auto name = DeviceName::ParseFullOrLocal(line);
    Require(name.ok() || xjit::CauseOf<xjit::GraphError>(name.status()) == xjit::GraphError::kMalformed);
    names.push_back(name.value_or(DeviceName{}));
    const auto again = DeviceName::Parse(xjit::PlacementTraits<DeviceName>::ToString(names.back()));
    Require(again.ok() && *again == names.back());
  }
  const DeviceName &a = names[0], &b = names[1], &c = names[2];
  const std::optional<DeviceName> all = Merge(Merge(a, b), c), soft = DeviceName::SoftMerge(names);
  Require(all == Merge(c, Merge(b, a)) && all == Merge(a, Merge(b, c)));
  Require(soft == DeviceName::SoftMerge({c, a, b}));
  Require(!all || (all == soft && all->Refines(a) && all->Refines(b) && all->Refines(c)));
  return 0;
}
