// Waiting for another process, whose part is played by holding the entry's lock.
#include <xjit/disk_store.h>

#include <chrono>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "launch/storing_backend.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

struct LockedStoreRig : StoreRig {
  static Deadline In(int milliseconds) {
    return std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
  }

  std::unique_ptr<StoreLock> held = store.TryLock(FileOf(Stored(1)).stem()).value();
};

TEST_CASE_METHOD(LockedStoreRig,
                 "A wait for another process ends at the deadline, and a patient thread takes it over") {
  StoringCache cache(backend, {.recompile_limit = 1, .store = &store});
  CHECK(Declined(cache.Get(Stored(1), CompileMode::kStrict, In(5))) == Decline::kDeadline);
  auto hurried = std::async(std::launch::async, [&] { return cache.Get(Stored(1), CompileMode::kStrict, In(100)); });
  while (cache.stats().misses < 2) std::this_thread::yield();
  auto patient = std::async(std::launch::async, [&] { return GetsRightCode(cache, Stored(1)); });
  CHECK(Declined(hurried.get()) == Decline::kDeadline);
  CHECK(backend.compiles == 0);
  held.reset();
  CHECK(patient.get());
  CHECK(backend.compiles == 1);
}

TEST_CASE_METHOD(LockedStoreRig, "A process that hangs holds up others for max_store_wait") {
  StoringCache cache(backend, {.store = &store, .max_store_wait = std::chrono::milliseconds(5)});
  CHECK(GetsRightCode(cache, Stored(1)));
  CHECK(cache.stats().last_store_error.ends_with("another process held it for all of max_store_wait"));
  CHECK(Restart() == "loaded");
}

TEST_CASE_METHOD(LockedStoreRig, "A nested call does not wait for another process") {
  StoringCache cache(backend, {.store = &store});
  backend.on_compile = [&] {
    if (backend.compiles == 1) CHECK(GetsRightCode(cache, Stored(1)));
  };
  CHECK(GetsRightCode(cache, Stored(2)));
  CHECK(cache.stats().saves == 2);
}

TEST_CASE_METHOD(LockedStoreRig, "Destroying the cache cancels a background wait for another process") {
  ManualScheduler scheduler;
  std::jthread pool;
  {
    StoringCache cache(backend, {.store = &store}, scheduler);
    CHECK(Declined(cache.Get(Stored(1), CompileMode::kBackground)) == Decline::kCompiling);
    pool = std::jthread([&] { scheduler.RunAll(); });
    CHECK(Declined(cache.Get(Stored(1), CompileMode::kBackground, In(20))) == Decline::kDeadline);
  }
  CHECK(backend.compiles == 0);
}

TEST_CASE_METHOD(StoreRig, "Threads of two caches compile each key once, and load it once") {
  constexpr int kKeys = 30;
  StoringCache first(backend, {.store = &store}), second(backend, {.store = &store});
  std::vector<std::future<int>> threads;
  for (StoringCache* cache : {&first, &second, &first, &second, &first, &second}) {
    threads.push_back(std::async(std::launch::async, [cache] {
      int right = 0;
      for (int length = 1; length <= kKeys; ++length) right += GetsRightCode(*cache, Stored(length));
      return right;
    }));
  }
  for (auto& thread : threads) CHECK(thread.get() == kKeys);
  CHECK(backend.compiles == kKeys);
  CHECK(first.stats().loads + second.stats().loads == kKeys);
  CHECK(first.stats().store_errors + second.stats().store_errors == 0);
}

}  // namespace
}  // namespace xjit::testing
