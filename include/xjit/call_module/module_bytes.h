// The bytes of a module, or of a file that holds one.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <utility>

namespace xjit {

/// A `string_view` that cannot be left pointing into a temporary. It borrows a view or a string that has a name, and
/// takes over a temporary string, which its copies then share.
class ModuleBytes : public std::string_view {
 public:
  ModuleBytes() = default;
  ModuleBytes(const char* first, std::size_t count) : std::string_view(first, count) {}

  template <std::convertible_to<std::string_view> Bytes>
    requires(!std::same_as<std::remove_cvref_t<Bytes>, ModuleBytes>)
  ModuleBytes(Bytes&& bytes) {  // NOLINT(bugprone-forwarding-reference-overload): the constraint excludes copies.
    if constexpr (std::is_lvalue_reference_v<Bytes> || std::is_pointer_v<Bytes> || std::ranges::borrowed_range<Bytes>) {
      std::string_view::operator=(bytes);
    } else {
      auto owned = std::make_shared<std::remove_cv_t<Bytes>>(std::forward<Bytes>(bytes));
      std::string_view::operator=(*owned);
      owner_ = std::move(owned);
    }
  }

  /// `part`, which lies within `whole`, and keeps alive whatever `whole` does.
  ModuleBytes(const ModuleBytes& whole, std::string_view part) : std::string_view(part), owner_(whole.owner_) {}

 private:
  std::shared_ptr<const void> owner_;
};

}  // namespace xjit
