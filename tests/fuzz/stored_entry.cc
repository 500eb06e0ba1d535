// A libFuzzer target for stored entries, and the keys in them.
#include <xjit/launch/store/entry.h>
#include <xjit/launch/store/stable_key.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

}  // namespace

/// Any bytes are read or refused, a changed entry is always refused, and a key that is read prints.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace detail = xjit::detail;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto entry = detail::ParseEntry(bytes);
  Require(entry.ok() || xjit::CauseOf<xjit::LaunchError>(entry.status()) == xjit::LaunchError::kBadEntry);

  // A fuzzer cannot find checksums, so the rest does without them.
  const auto header = detail::ParseEntryHeader(bytes);
  const std::string_view rest = bytes.substr(std::min(size, detail::kEntryHeaderSize));
  const std::string_view key = rest.substr(0, header.ok() ? header->key_size : size), payload = rest.substr(key.size());
  detail::ByteReader reader(key);
  reader.Number();
  if (const auto signature = detail::ParseStableKey(key, reader.String())) Require(!signature->ToString().empty());

  std::string sealed = detail::EncodeEntry(key, payload);
  const auto opened = detail::ParseEntry(sealed);
  Require(opened.ok() && opened->key == key && opened->payload == payload);
  sealed[detail::Xxh3(bytes) % sealed.size()] ^= 1;
  Require(!detail::ParseEntry(sealed).ok());
  return 0;
}
