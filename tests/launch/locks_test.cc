// Which locks a launch takes. The linker sends this program's calls of four pthread functions here: see meson.build.
#include <pthread.h>
#include <xjit/launch.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "launch/fake_backend.h"
#include "support/catch.h"

namespace {

struct LockTaken {
  const void* address;
  bool exclusive;
};

thread_local std::vector<LockTaken>* taken = nullptr;

void Record(const void* address, bool exclusive) {
  if (taken) taken->push_back({address, exclusive});
}

std::vector<LockTaken> LocksDuring(const std::function<void()>& work) {
  std::vector<LockTaken> locks;
  taken = &locks;
  work();
  taken = nullptr;
  return locks;
}

}  // namespace

// NOLINTBEGIN(clang-diagnostic-reserved-identifier): the linker chooses these names.
extern "C" {
int __real_pthread_mutex_lock(pthread_mutex_t*);
int __real_pthread_rwlock_wrlock(pthread_rwlock_t*);
int __real_pthread_rwlock_trywrlock(pthread_rwlock_t*);
int __real_pthread_rwlock_rdlock(pthread_rwlock_t*);

int __wrap_pthread_mutex_lock(pthread_mutex_t* lock) {
  Record(lock, true);
  return __real_pthread_mutex_lock(lock);
}
int __wrap_pthread_rwlock_wrlock(pthread_rwlock_t* lock) {
  Record(lock, true);
  return __real_pthread_rwlock_wrlock(lock);
}
int __wrap_pthread_rwlock_trywrlock(pthread_rwlock_t* lock) {
  Record(lock, true);
  return __real_pthread_rwlock_trywrlock(lock);
}
int __wrap_pthread_rwlock_rdlock(pthread_rwlock_t* lock) {
  Record(lock, false);
  return __real_pthread_rwlock_rdlock(lock);
}
}
// NOLINTEND(clang-diagnostic-reserved-identifier)

namespace xjit::testing {
namespace {

struct LockRig {
  /// How a hit locks the variables, in order: a small letter for shared, and a capital for exclusive.
  std::string VariableLocks(const std::vector<int>& read_only, Launcher<FakeBackend>::Inputs inputs) {
    const Launcher launcher(cache, Config({.name = "f", .inputs = 3, .resources = {0, 1, 2}, .read_only = read_only}));
    REQUIRE(Ran(launcher.Launch(inputs)));
    std::string order;
    for (const auto [address, exclusive] : LocksDuring([&] { launcher.Launch(inputs).IgnoreError(); })) {
      for (std::size_t i = 0; i < variables.size(); ++i) {
        const bool inside =
            !std::less<const void*>()(address, &variables[i]) && std::less<const void*>()(address, &variables[i] + 1);
        const char letter = (exclusive ? "ABC" : "abc")[i];
        if (inside && !order.ends_with(letter)) order += letter;
      }
    }
    return order;
  }

  FakeBackend backend;
  FakeCache cache{backend};
  std::array<FakeVariable, 3> variables = {{{"CPU:0", Scalar(1)}, {"CPU:0", Scalar(2)}, {"CPU:0", Scalar(3)}}};
  FakeVariable *a = &variables[0], *b = &variables[1], *c = &variables[2];
};

TEST_CASE_METHOD(LockRig, "A hit takes one lock, and shares it") {
  const Launcher launcher(cache, Config({.name = "f", .inputs = 4}));
  const FakeTensor x = Filled(4);
  const auto launch = [&] { launcher.Launch({x, x, x, x}).IgnoreError(); };
  CHECK(std::ranges::any_of(LocksDuring(launch), &LockTaken::exclusive));
  const std::vector<LockTaken> locks = LocksDuring(launch);
  REQUIRE(locks.size() == 1);
  CHECK_FALSE(locks[0].exclusive);
  CHECK(cache.stats().hits == 1);
}

TEST_CASE_METHOD(LockRig, "Variables are locked in order of creation, whatever their order as inputs") {
  std::array inputs = {a, b, c};
  do {
    CHECK(VariableLocks({}, {inputs[0], inputs[1], inputs[2]}) == "ABC");
  } while (std::ranges::next_permutation(inputs).found);
}

TEST_CASE_METHOD(LockRig, "Readers bypass the lock of a variable that is only read, until it is written") {
  const auto read_often = [&] {
    for (unsigned read = 0; read < detail::VariableLock::kReadsUntilBias; ++read) REQUIRE(b->Read());
  };
  read_often();
  CHECK(VariableLocks({0, 1, 2}, {a, b, c}) == "ac");
  REQUIRE_OK(b->Assign(Scalar(4)));
  CHECK(VariableLocks({0, 1, 2}, {a, b, c}) == "abc");
  read_often();
  CHECK(VariableLocks({0, 1, 2}, {a, b, c}) == "ac");
}

TEST_CASE_METHOD(LockRig, "A variable is shared only if every input that names it is read-only") {
  CHECK(VariableLocks({0, 2}, {c, b, a}) == "aBc");
  CHECK(VariableLocks({0, 2}, {a, b, a}) == "aB");
  CHECK(VariableLocks({0, 1}, {a, b, a}) == "Ab");
  CHECK(VariableLocks({1, 2}, {a, b, a}) == "Ab");
}

}  // namespace
}  // namespace xjit::testing
