// The compiler's intrinsics.
#pragma once

#if defined(__x86_64__) && defined(__NVCC__) && !defined(__clang__) && !defined(_IMMINTRIN_H_INCLUDED)
// nvcc cannot parse the parts of <immintrin.h> that are newer than it is: before 12.5, GCC 12's AMX and 16-bit floats.
// So a CUDA file takes only the parts that xjit uses, and its Cpu is the same as any other file's.
#include <smmintrin.h>
#define _IMMINTRIN_H_INCLUDED
// clang-format off
#include <avxintrin.h>
#include <avx2intrin.h>
#include <fmaintrin.h>
#include <f16cintrin.h>
#include <avx512fintrin.h>
#include <avx512vlintrin.h>
#include <avx512bwintrin.h>
#include <avx512vlbwintrin.h>
#include <avx512vbmiintrin.h>
// clang-format on
#undef _IMMINTRIN_H_INCLUDED
#elif defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__) && !defined(__CUDACC__)
#include <arm_neon.h>
#endif
