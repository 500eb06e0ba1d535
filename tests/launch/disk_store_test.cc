// The folder: its budget, its permissions, its faults, and processes that share it.
#include <absl/strings/match.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xjit/disk_store.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "launch/storing_backend.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

constexpr uid_t kNobody = 65534;

pid_t InChild(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot fork");
  if (child != 0) return child;
  alarm(120);  // Turns a hang into a failure.
  _exit([&]() noexcept { return work(); }() ? 0 : 1);
}

int StatusOfChild(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

/// False if it had ended by itself.
bool KillChild(pid_t child) {
  kill(child, SIGKILL);
  const int status = StatusOfChild(child);
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

/// A number that children share with their parent.
struct SharedCount {
  ~SharedCount() { munmap(value, sizeof *value); }
  void Await(int least) const {
    while (*value < least) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  std::atomic<int>* value =
      new (mmap(nullptr, sizeof *value, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) std::atomic<int>();
};

std::string NameOfEntry(int id) { return detail::EntryName(id); }

TEST_CASE_METHOD(StoreRig, "A write evicts the least recently used, and leaves other files alone") {
  const std::vector<std::string> others = {"notes.txt", "0123456789ABCDEF.xjit", "1.xjit", "0000000000000001"};
  for (const std::string& other : others) SetFile(folder / other, "");
  store = DiskStore::Open(folder, {.budget_bytes = 5500}).value();
  std::mt19937 random(1);
  std::vector<std::string> want;
  for (int step = 0; step < 300; ++step) {
    const std::string name = NameOfEntry(static_cast<int>(random() % 9));
    const bool present = std::erase(want, name) != 0;
    REQUIRE(store.Read(name).ok() == present);
    if (!present || step % 7 == 0) REQUIRE_OK(store.Write(name, std::string(1000, 'x')));
    want.insert(want.begin(), name);
    if (want.size() > 5) want.pop_back();
    REQUIRE(store.Peek(want.back(), 1).value() == "x");
    REQUIRE(store.List().value() == want);
    REQUIRE(FolderBytes() <= 5500);
  }
  CHECK(store.Write(NameOfEntry(1), std::string(5500, 'x')).code() == absl::StatusCode::kResourceExhausted);
  CHECK(store.List().value() == want);
  for (const std::string& other : others) CHECK(fs::exists(folder / other));
}

TEST_CASE_METHOD(StoreRig, "Lost or damaged bookkeeping, and stray files, stop no write (jax#39880)") {
  store = DiskStore::Open(folder, {.budget_bytes = 3500}).value();
  for (int id = 0; id < 4; ++id) REQUIRE_OK(store.Write(NameOfEntry(id), std::string(1000, 'x')));
  const fs::path index = folder / "xjit.index";
  SECTION("No index") { fs::remove(index); }
  SECTION("A damaged index") { SetFile(index, std::string(100, 'x')); }
  SECTION("An entry removed") { fs::remove(folder / detail::EntryFile(2)); }
  SECTION("A writer's remains") {
    SetFile(folder / "0123456789abcdef.xjit-tmp", std::string(3000, 'x'));
    SetFile(index, "");
  }
  for (int id = 4; id < 8; ++id) CHECK_OK(store.Write(NameOfEntry(id), std::string(1000, 'x')));
  CHECK(store.List().value() == std::vector{NameOfEntry(7), NameOfEntry(6), NameOfEntry(5)});
  CHECK(FolderBytes() <= 3500);
}

TEST_CASE_METHOD(StoreRig,
                 "A new folder is private, and one that others can write is refused unless shared (pycuda#54)") {
  REQUIRE(Restart() == "compiled");
  CHECK(fs::status(folder).permissions() == fs::perms(0700));
  CHECK(fs::status(FileOf(Stored(1))).permissions() == fs::perms(0600));
  CHECK(Cause(DiskStore::Open("")) == LaunchError::kBadFolder);
  CHECK(Cause(DiskStore::Open(FileOf(Stored(1)))) == LaunchError::kBadFolder);
  CHECK(DiskStore::Open(root / "with/parents/").ok());
  CHECK_FALSE(store.Write("../outside", "x").ok());

  fs::permissions(folder, GENERATE(fs::perms(0770), fs::perms(0707)));
  CHECK(absl::StrContains(Message(DiskStore::Open(folder)), "can be written by other users"));
  CHECK(Restart() == "compiled");
  store = DiskStore::Open(folder, {.shared = true}).value();
  CHECK(Restart() == "loaded");
  CHECK(Restart(Stored(2)) == "compiled");
  CHECK(fs::status(FileOf(Stored(2))).permissions() == (fs::status(folder).permissions() & fs::perms(0666)));
  if (chown(folder.c_str(), kNobody, kNobody) == 0) {
    CHECK(absl::StrContains(Message(DiskStore::Open(folder)), "belongs to another user"));
  }
}

TEST_CASE_METHOD(StoreRig, "Links are not followed, and a pipe or an entry that others can write is not read") {
  fs::create_directory_symlink(folder, root / "link");
  for (const char* link : {"link", "link/", "link/."}) {
    CHECK(Message(DiskStore::Open(root / link)).ends_with("is a symbolic link; give the folder itself"));
  }
  REQUIRE(Restart() == "compiled");
  const fs::path file = FileOf(Stored(1)), outside = root / "outside";
  const std::string good = BytesOfFile(file);
  fs::rename(file, outside);
  SECTION("A link for an entry") { fs::create_symlink(outside, file); }
  SECTION("A link for the index") {
    fs::remove(folder / "xjit.index");
    fs::create_symlink(outside, folder / "xjit.index");
  }
  SECTION("A pipe") { REQUIRE(mkfifo(file.c_str(), 0600) == 0); }
  SECTION("An open entry") {
    SetFile(file, good);
    fs::permissions(file, fs::perms(0666));
  }
  CHECK(Restart() == "compiled");
  CHECK(Restart() == "loaded");
  CHECK(BytesOfFile(outside) == good);
}

TEST_CASE_METHOD(StoreRig, "A vanished folder is reported, and made again") {
  fs::remove_all(folder);
  CHECK(Restart() == "compiled");
  CHECK(explanation.ends_with("No such file or directory"));
  CHECK(errors == std::vector{LaunchError::kStoreFailed});
  CHECK(Restart() == "loaded");
}

TEST_CASE_METHOD(StoreRig, "A write that runs out of space is reported, and leaves nothing behind") {
  CHECK(StatusOfChild(InChild([&] {
          const rlimit limit{100, 100};
          return setrlimit(RLIMIT_FSIZE, &limit) == 0 && Restart() == "compiled" &&
                 stats.last_store_error.ends_with("File too large");
        })) == 0);
  CHECK(FolderBytes() == fs::file_size(folder / "xjit.index"));
}

TEST_CASE_METHOD(StoreRig, "A read-only folder serves what it has, and reports the rest") {
  REQUIRE(Restart() == "compiled");
  fs::permissions(FileOf(Stored(1)), fs::perms(0444));
  for (const fs::path& path : {root, folder}) fs::permissions(path, fs::perms(0555));
  CHECK(StatusOfChild(InChild([&] {
          if (geteuid() == 0 && setuid(kNobody) != 0) return false;  // Root may write anywhere.
          return Restart() == "loaded" && errors.empty() && Restart(Stored(2)) == "compiled" &&
                 stats.last_store_error.ends_with("Permission denied");
        })) == 0);
  for (const fs::path& path : {root, folder}) fs::permissions(path, fs::perms(0700));
}

TEST_CASE_METHOD(StoreRig, "Processes that race to write one entry all succeed (triton#2688)") {
  std::vector<pid_t> children(4);
  for (pid_t& child : children) {
    child = InChild([&] {
      bool ok = true;
      for (int i = 0; i < 25; ++i) ok &= store.Write(NameOfEntry(1), std::string(1000, 'x')).ok();
      return ok;
    });
  }
  for (const pid_t child : children) CHECK(StatusOfChild(child) == 0);
  CHECK(store.Read(NameOfEntry(1)).value() == std::string(1000, 'x'));
}

TEST_CASE_METHOD(StoreRig,
                 "Eight processes that miss one key together compile it once, even if a ninth died compiling it") {
  const SharedCount compiles, missed;
  const bool death = GENERATE(false, true);
  backend.on_compile = [&] {
    if (++*compiles.value == 1 && death) pause();
    missed.Await(8);
  };
  const pid_t doomed = death ? InChild([&] { return Restart() == "compiled"; }) : 0;
  compiles.Await(death);
  std::vector<pid_t> children(8);
  for (pid_t& child : children) {
    child = InChild([&] {
      StoringCache cache(backend, {.on_miss = [&](const Miss&) { ++*missed.value; }, .store = &store});
      return GetsRightCode(cache, Stored(1)) && cache.stats().store_errors == 0;
    });
  }
  missed.Await(8);
  if (death) CHECK(KillChild(doomed));
  for (const pid_t child : children) CHECK(StatusOfChild(child) == 0);
  CHECK(*compiles.value == 1 + death);
}

TEST_CASE_METHOD(StoreRig, "A process that forks during a compile and then dies leaves no lock with its child") {
  const SharedCount parent_died, child_locked;
  const pid_t parent = InChild([&]() -> bool {
    const auto lock = store.TryLock(NameOfEntry(1));
    InChild([&] {
      parent_died.Await(1);
      *child_locked.value = store.TryLock(NameOfEntry(1)).value() ? 2 : 1;
      return true;
    });
    _exit(lock.value() ? 0 : 1);  // Without unlocking.
  });
  REQUIRE(StatusOfChild(parent) == 0);
  *parent_died.value = 1;
  child_locked.Await(1);
  CHECK(*child_locked.value == 2);
}

TEST_CASE_METHOD(StoreRig,
                 "Eight processes that are killed at random keep a small folder right and within its budget") {
  constexpr int kKeys = 40, kBudget = 4000;
  store = DiskStore::Open(folder, {.budget_bytes = kBudget}).value();
  const SharedCount calls;
  std::mt19937 random(1);
  const auto start = [&] {
    return InChild([&, own = std::mt19937(random())]() mutable {
      while (true) {
        const std::string outcome = Restart(Stored(1 + static_cast<int>(own() % kKeys)));
        *calls.value += 1;
        if ((outcome != "compiled" && outcome != "loaded") || std::ranges::count(errors, LaunchError::kBadEntry) != 0) {
          return false;
        }
      }
    });
  };
  std::vector<pid_t> children(8);
  for (pid_t& child : children) child = start();
  for (int kills = 0; kills < 40; ++kills) {
    const int due = *calls.value + static_cast<int>(random() % 20);
    for (int turn = 0; turn < 10'000 && *calls.value < due; ++turn) usleep(100);
    pid_t& victim = children[random() % children.size()];
    CHECK(KillChild(victim));
    victim = start();
  }
  for (const pid_t child : children) CHECK(KillChild(child));
  CHECK(*calls.value > kKeys);
  CHECK(FolderBytes() <= kBudget);
  CHECK(Restart(Stored(kKeys + 1)) == "compiled");
  CHECK(errors.empty());
  CHECK(FolderBytes() <= kBudget);
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) CHECK(file.path().extension() != ".xjit-tmp");
}

}  // namespace
}  // namespace xjit::testing
