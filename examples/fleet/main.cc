// A fleet of processes shares its compiles through a Valkey server, and goes on when that server dies.
#include <sys/wait.h>
#include <unistd.h>
#include <xjit/launch.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "server.h"
#include "support/check.h"
#include "valkey_store.h"

namespace example {
namespace {

constexpr int kReplicas = 4;
constexpr int kShapes = 6;

/// Stands for a slow compiler. Its code is a line of text.
struct SlowCompiler {
  using Executable = std::string;

  absl::StatusOr<Executable> Compile(const xjit::Signature& signature) const {
    if (on_compile) on_compile();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    return signature.ToString();
  }
  static std::size_t SizeInBytes(const Executable& code) { return code.size(); }

  static std::string Target() { return "slow 1.0"; }
  static absl::StatusOr<std::string> Serialize(const Executable& code) { return code; }
  static absl::StatusOr<Executable> Deserialize(const xjit::Signature&, absl::string_view bytes) {
    return std::string(bytes);
  }

  std::function<void()> on_compile = {};
};

/// Serves every shape of one version of a function, and returns how many it compiled.
int Serve(SlowCompiler& compiler, ValkeyStore& store, const char* version) {
  xjit::CompileCache cache(compiler, {.store = &store});
  const auto config = Check(xjit::LaunchConfig::Create({}, {.name = "score", .inputs = 1, .fingerprint = version}));
  for (std::int64_t length = 1; length <= kShapes; ++length) {
    const xjit::Signature signature = Check(xjit::Signature::Create(config, {{.dims = {length}}}));
    Expect(*Check(cache.Get(signature)).executable == signature.ToString(), "every call gets its own code");
  }
  const xjit::CacheStats stats = cache.stats();
  std::cout << absl::StrCat("  ", stats.compiles, " compiles, ", stats.loads, " loads, ", stats.store_errors,
                            " store errors\n")
            << std::flush;
  return static_cast<int>(stats.compiles);
}

/// Starts the replicas together, and returns how many compiles they made in all.
int RunFleet(SlowCompiler compiler, ValkeyStore& store, const char* version) {
  constexpr int kFailed = 255;
  std::cout.flush();
  std::vector<pid_t> replicas(kReplicas);
  for (pid_t& replica : replicas) {
    replica = fork();
    if (replica < 0) throw std::runtime_error("cannot fork");
    if (replica != 0) continue;
    int compiles = kFailed;
    Main([&] { compiles = Serve(compiler, store, version); });
    _exit(compiles);
  }
  int compiles = 0;
  for (const pid_t replica : replicas) {
    int status = 0;
    const bool exited = waitpid(replica, &status, 0) == replica && WIFEXITED(status);
    Expect(exited && WEXITSTATUS(status) != kFailed, "every replica serves every call");
    compiles += WEXITSTATUS(status);
  }
  return compiles;
}

void Run(const char* program) {
  std::signal(SIGPIPE, SIG_IGN);
  const Server server(program);
  ValkeyStore store(Server::kHost, server.port(), server.password());

  std::cout << kReplicas << " replicas start together, and each needs " << kShapes << " shapes:\n";
  Expect(RunFleet({}, store, "1") == kShapes, "the fleet compiles each shape once");
  Expect(Check(store.List()).size() == kShapes, "the server holds each shape");

  std::cout << "They restart:\n";
  Expect(RunFleet({}, store, "1") == 0, "a restart compiles nothing");

  std::cout << "A new version is rolled out, and the server is killed during its first compile:\n";
  Expect(RunFleet({.on_compile = [&] { server.Kill(); }}, store, "2") == kReplicas * kShapes,
         "each compiles for itself");
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  return example::Main([&] { example::Run(argc > 1 ? argv[1] : "valkey-server"); });
}
