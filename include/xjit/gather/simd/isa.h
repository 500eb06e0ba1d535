// The frame of the SIMD layer: the instruction sets, and how a kernel is compiled for each and chosen at run time.
//
// A kernel is written once, as a template over a tag. What it needs of an instruction set is in a class template that
// is specialized for each tag, one header for each kind of lane. The kernel itself has the baseline's calling
// convention until it is inlined, so vectors cross into it by reference or inside an object, never as bare values.
#pragma once

#include <xjit/gather/simd/intrinsics.h>

#include <cstddef>

#if defined(__x86_64__)
#define XJIT_X86 1
#define XJIT_AVX2 __attribute__((target("avx2,fma,f16c")))
#define XJIT_AVX512 __attribute__((target("avx512f,avx512bw,avx512vl")))
#define XJIT_VBMI __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi")))
#elif defined(__aarch64__) && !defined(__CUDACC__)
#define XJIT_NEON 1
#endif

namespace xjit::detail::simd {

/// From kAvx2 on, each includes the ones before it. kAvx512 is Skylake servers; kVbmi is Ice Lake, Zen 4 and later.
enum class Isa { kPortable, kNeon, kAvx2, kAvx512, kVbmi };

struct Portable {};
struct Neon {};
struct Avx2 {};  ///< With FMA and F16C.
struct Avx512 {};

inline Isa DetectIsa() {
#if defined(XJIT_X86)
  __builtin_cpu_init();  // This may run before the runtime's own constructors.
  // Every processor that has these two has F16C, which not every compiler can ask for.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::kPortable;
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vl")) return Isa::kAvx2;
  return __builtin_cpu_supports("avx512vbmi") ? Isa::kVbmi : Isa::kAvx512;
#elif defined(XJIT_NEON)
  return Isa::kNeon;
#else
  return Isa::kPortable;
#endif
}

/// Whether a processor whose best instruction set is `best` can run `wanted`.
constexpr bool Supports(Isa best, Isa wanted) { return wanted == Isa::kNeon ? best == wanted : best >= wanted; }

/// `Compiled<Tag>::Run(kernel)` calls `kernel(Tag())`, with all that it calls compiled for that instruction set. clang
/// inlines only the first level unasked, so a function between the kernel and the layer is `always_inline`.
template <class Tag>
struct Compiled {
  [[gnu::flatten]] static auto Run(const auto& kernel) { return kernel(Tag()); }
};

#ifdef XJIT_X86
template <>
struct Compiled<Avx2> {
  [[gnu::flatten]] XJIT_AVX2 static auto Run(const auto& kernel) { return kernel(Avx2()); }
};

template <>
struct Compiled<Avx512> {
  [[gnu::flatten]] XJIT_AVX512 static auto Run(const auto& kernel) { return kernel(Avx512()); }
};
#endif

/// Calls `kernel` with the best tag for `isa` that has every operation. For AVX-512 processors that is Avx2.
auto Run([[maybe_unused]] Isa isa, const auto& kernel) {
#if defined(XJIT_X86)
  if (isa >= Isa::kAvx2) return Compiled<Avx2>::Run(kernel);
#elif defined(XJIT_NEON)
  if (isa == Isa::kNeon) return Compiled<Neon>::Run(kernel);
#endif
  return Compiled<Portable>::Run(kernel);
}

}  // namespace xjit::detail::simd
