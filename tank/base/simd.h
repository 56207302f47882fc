// Loops that the compiler turns into vector instructions. Floats are never contracted or
// reordered, so the results have the same bits on every processor.
#pragma once

// For a function with such loops: builds it for wider vectors too, and picks a build at start-up.
#ifdef __x86_64__
#define SIMD_FUNCTION __attribute__((target_clones("avx512f", "avx2", "default")))
#define SIMD_HAS_64_BYTES __builtin_cpu_supports("avx512f")
#else
#define SIMD_FUNCTION
#define SIMD_HAS_64_BYTES 0
#endif

// A loop whose steps do not depend on each other.
#define SIMD_FOR(i, count) _Pragma("omp simd") for (size_t i = 0; (i) < (count); (i)++)
