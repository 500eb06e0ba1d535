// Keeps executables in the folder that is given. Run it twice: the second run compiles nothing.
#include <xjit/disk_store.h>

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>

struct Compiler {
  struct Executable {
    std::string code;
  };

  absl::StatusOr<Executable> Compile(const xjit::Signature& signature) {
    return Executable{"add " + std::to_string(signature.inputs()[0].dims[0]) + " floats"};
  }
  std::size_t SizeInBytes(const Executable& executable) { return executable.code.size(); }

  // These three let the cache use a store.
  std::string Target() const { return "toy 1.0 -O2 x86-64-v3"; }
  absl::StatusOr<std::string> Serialize(const Executable& executable) { return executable.code; }
  absl::StatusOr<Executable> Deserialize(const xjit::Signature&, absl::string_view bytes) {
    return Executable{std::string(bytes)};
  }
};

int main(int argc, char** argv) {
  absl::StatusOr<xjit::DiskStore> store = xjit::DiskStore::Open(argc == 2 ? argv[1] : "", {.budget_bytes = 1 << 30});
  if (!store.ok()) {
    std::cerr << store.status() << '\n';
    return 2;
  }
  Compiler backend;
  xjit::CompileCache cache(backend, {.store = &*store});

  // The fingerprint stands for the function's body, so it must change whenever that does.
  const auto config = xjit::LaunchConfig::Create({.type = "CPU"}, {.name = "sum", .inputs = 1, .fingerprint = "v1"});
  for (const std::int64_t length : {8, 16, 32}) {
    const auto result = cache.Get(xjit::Signature::Create(config.value(), {{.dims = {length}}}).value());
    if (!result.ok() || result->executable->code != "add " + std::to_string(length) + " floats") return 1;
  }
  std::cout << cache.stats().compiles << " compiles, " << cache.stats().loads << " loads\n";
}
