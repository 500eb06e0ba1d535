#include <xjit/interop/detail/einsum.h>

#include <string>

#include "support/catch.h"

namespace xjit::testing {
namespace {

using detail::CanonicalEinsum;

TEST_CASE("Einsum equations are equal if only their letters and spaces differ") {
  CHECK(CanonicalEinsum("ij,jk->ik") == "ab,bc->ac");
  CHECK(CanonicalEinsum(" zY, Yx -> zx") == "ab,bc->ac");
  CHECK(CanonicalEinsum("ij,jk->ki") == "ab,bc->ca");
  CHECK(CanonicalEinsum("...qq,q...->...q") == "...aa,a...->...a");
  CHECK(CanonicalEinsum("k,k->") == "a,a->");
}

TEST_CASE("An implicit Einsum output keeps its alphabetical order") {
  CHECK(CanonicalEinsum("ij") == "ab");
  CHECK(CanonicalEinsum("ji") == "ba");
  CHECK(CanonicalEinsum("ij,jk") == CanonicalEinsum("XA,AZ"));
  CHECK(CanonicalEinsum("ij,jk") != CanonicalEinsum("kj,ji"));
}

TEST_CASE("An Einsum equation that is malformed, or that runtimes read differently, is left as it is") {
  const std::string equation = GENERATE("iJ", "i1->i", "i..j->j", "ij-ji", "ij>ji", "\xc3\xa9->", "");
  CHECK(CanonicalEinsum(equation) == equation);
}

}  // namespace
}  // namespace xjit::testing
