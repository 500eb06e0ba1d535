#include <sys/wait.h>
#include <unistd.h>
#include <xjit/launch.h>

#include <latch>
#include <optional>
#include <thread>

#include "launch/fake_backend.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

TEST_CASE("The child of a fork keeps the executables, and compiles again what its parent was compiling") {
  FakeBackend backend;
  std::optional<FakeCache> cache(std::in_place, backend);
  REQUIRE_OK(cache->WarmUp(Length(1)));
  const pid_t parent = getpid();
  std::latch compiling(1), forked(1);
  backend.on_compile = [&](const Signature&) {
    if (getpid() == parent) {
      compiling.count_down();
      forked.wait();
    }
    return absl::OkStatus();
  };
  const std::jthread compiler([&] { cache->Get(Length(2)).IgnoreError(); });
  compiling.wait();

  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // Turns a hang into a failure.
    const bool ran = Ran(cache->Get(Length(1))) && Ran(cache->Get(Length(2))) && backend.compiles == 3;
    cache.reset();
    _exit(ran ? 0 : 1);
  }
  forked.count_down();
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(Ran(cache->Get(Length(2))));
  CHECK(backend.compiles == 2);
}

}  // namespace
}  // namespace xjit::testing
