// Loops that the compiler turns into vector instructions. Floats are never contracted or
// reordered, so the results have the same bits on every processor.
#pragma once

// For a function with such loops: builds it for wider vectors too, and picks a build at start-up.
#ifdef __x86_64__
#define SIMD_FUNCTION __attribute__((target_clones("avx2", "default")))
#else
#define SIMD_FUNCTION
#endif

// A loop whose steps do not depend on each other.
#define SIMD_FOR(i, count) _Pragma("omp simd") for (size_t i = 0; (i) < (count); (i)++)
