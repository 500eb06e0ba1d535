// What a user's declaration of an op means, in any format.
#pragma once

#include <xjit/interop/model_dedup.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace xjit::detail {

struct DeclaredEffects {
  bool mergeable;
  bool commutative;
  bool fresh;
  bool touches_store;  // It may store its inputs and, unless it is fresh, return stored buffers.
  std::vector<std::size_t> writes;
};

/// The first declaration of `op` counts.
inline std::optional<DeclaredEffects> FindDeclared(const std::vector<OpDeclaration>& declarations,
                                                   std::string_view op) {
  const auto own = std::ranges::find(declarations, op, &OpDeclaration::name);
  if (own == declarations.end()) return std::nullopt;
  return DeclaredEffects{.mergeable = own->pure && own->writes.empty(),
                         .commutative = own->commutative,
                         .fresh = own->fresh,
                         .touches_store = !own->pure,
                         .writes = own->writes};
}

}  // namespace xjit::detail
