#include <xjit/core/detail/text.h>
#include <xjit/core/dtype.h>
#include <xjit/core/shape.h>
#include <xjit/core/status.h>

#include <cstdint>
#include <string>
#include <vector>

#include "support/catch.h"

namespace {
enum class Fruit { kApple, kPear };
enum class Tool { kSaw };
}  // namespace

template <>
struct xjit::detail::CauseTraits<Fruit> {
  static constexpr char kPayloadKey[] = "test/Fruit";
};
template <>
struct xjit::detail::CauseTraits<Tool> {
  static constexpr char kPayloadKey[] = "test/Tool";
};

TEST_CASE("Context keeps a status's code and cause") {
  const absl::Status inner = xjit::detail::WithCause(absl::NotFoundError("gone"), Fruit::kPear);
  const absl::Status outer = xjit::WithContext(inner, "basket");
  CHECK(outer.code() == absl::StatusCode::kNotFound);
  CHECK(std::string(outer.message()) == "basket: gone");
  CHECK(xjit::CauseOf<Fruit>(outer) == Fruit::kPear);
  CHECK_FALSE(xjit::CauseOf<Tool>(outer).has_value());
  CHECK_OK(xjit::WithContext(absl::OkStatus(), "basket"));
}

TEST_CASE("An element count overflows only if no dimension is zero") {
  constexpr std::int64_t kHuge = std::int64_t{1} << 32;
  CHECK(xjit::detail::ElementCount({}) == 1);
  CHECK(xjit::detail::ElementCount({kHuge, 3}) == 3 * kHuge);
  CHECK(xjit::detail::ElementCount({kHuge, kHuge, 0}) == 0);
  CHECK_FALSE(xjit::detail::ElementCount({kHuge, kHuge}).has_value());
}

TEST_CASE("An element type has one row, found by either of its names") {
  using xjit::DType, xjit::detail::DTypeFacts, xjit::detail::FindDType;
  for (const DTypeFacts& facts : xjit::detail::kDTypeFacts) {
    CHECK(NameOf(*FindDType(&DTypeFacts::name, facts.name)) == facts.name);
  }
  CHECK(FindDType(&DTypeFacts::mlir_name, "f8E4M3FNUZ") == DType::kFloat8E4M3FNUZ);
  CHECK_FALSE(FindDType(&DTypeFacts::mlir_name, "").has_value());
  CHECK(DTypeSize(DType::kComplex64) == 8);
  CHECK(DTypeSize(DType::kFloat6E2M3FN) == 0);
  CHECK(NameOf(DType::kFirstCustom) == "dtype(256)");
}

TEST_CASE("A name in a message is printable and short, and so is a list") {
  CHECK(xjit::detail::Quoted("a\n\x1b\"") == R"("a\n\x1b\"")");
  CHECK(xjit::detail::Shown(std::string(201, 'a')) == std::string(200, 'a') + "...");
  const auto number = [](std::size_t i) { return std::to_string(i); };
  CHECK(xjit::detail::Abridged(5, " ", number, 2) == "0 1 2 3 4");
  CHECK(xjit::detail::Abridged(6, " ", number, 2) == "0 1 (2 more) 4 5");
  CHECK(xjit::detail::Listed(std::vector<std::string>()) == "none");
}

TEST_CASE("A misspelt name gets the nearest one, and a name that is like none gets nothing") {
  const std::vector<std::string> names = {"", "check", "model/logits", "dense_11/Relu", "dense_1/Relu", "a\nb"};
  const auto nearest = [&](const char* typed) { return xjit::detail::NearestName(typed, names).value_or("none"); };
  for (const char* typed : {"chekc", "chck", "checks", "CHECK", "chuck", "hcekc"}) CHECK(nearest(typed) == "check");
  CHECK(nearest("dense_1/relu") == "dense_1/Relu");
  CHECK(nearest("dense_111/Relu") == "dense_11/Relu");
  CHECK(nearest("logits") == "model/logits");
  for (const char* typed : {"", "c", "chart", "softmax"}) CHECK(nearest(typed) == "none");
  CHECK(xjit::DidYouMean("a b", names) == R"(; did you mean 'a\nb'?)");
  CHECK(xjit::DidYouMean("softmax", names).empty());
}
