#pragma once

#include <iostream>
#include <nlohmann/json.hpp>

namespace xjit::tools {

using Json = nlohmann::ordered_json;

/// Writes `report` to standard output in ASCII. Its strings may hold any bytes: those that are not UTF-8 become U+FFFD.
inline void PrintJson(const Json& report) {
  std::cout << report.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) << '\n';
}

}  // namespace xjit::tools
