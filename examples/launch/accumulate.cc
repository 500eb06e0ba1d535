// Adds vectors of changing length to a total, through a "compiler" that fixes the loop's length.
#include <xjit/launch.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <vector>

struct Vector {
  std::vector<float> values;
};

template <>
struct xjit::TensorTraits<Vector> {
  static DType Type(const Vector&) { return DType::kFloat32; }
  static std::array<std::size_t, 1> Dims(const Vector& vector) { return {vector.values.size()}; }
};

struct Accumulator {
  using Tensor = Vector;
  struct Executable {
    std::int64_t length;
  };

  absl::StatusOr<Executable> Compile(const xjit::Signature& signature) {
    return Executable{signature.inputs()[0].dims[0]};
  }
  std::size_t SizeInBytes(const Executable&) { return sizeof(Executable); }

  absl::Status Run(const Executable& executable, xjit::Call<Vector>& call) {
    const float* x = call.input(0)->values.data();
    call.Update(1, {{std::accumulate(x, x + executable.length, call.input(1)->values[0])}});
    return absl::OkStatus();
  }
};

int main() {
  // A function of two inputs. The second is a resource: a variable that the function may update.
  const absl::StatusOr<xjit::LaunchConfig> config =
      xjit::LaunchConfig::Create({.type = "CPU"}, {.name = "accumulate", .inputs = 2, .resources = {1}});
  if (!config.ok()) return 1;

  Accumulator backend;
  xjit::CompileCache cache(backend);
  const xjit::Launcher accumulate(cache, *config);
  xjit::Variable<Vector> total("CPU:0", {{0}});

  for (std::size_t i = 0; i < 1000; ++i) {
    const Vector ones{std::vector<float>(i % 100, 1)};
    if (const auto result = accumulate.Launch({ones, &total}); !result.ok()) std::cerr << result.status() << '\n';
  }
  const float sum = total.Read()->values[0];
  std::cout << sum << " after " << cache.stats().compiles << " compiles\n";  // 49500 after 100 compiles
  return sum == 49500 ? 0 : 1;
}
