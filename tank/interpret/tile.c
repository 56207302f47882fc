#include "tank/interpret/tile.h"

#include "tank/base/simd.h"

#define AS_IT_IS(x) (x)

// Veltkamp's splitting: x rounded to as many bits as `splitter` leaves.
#define SPLIT(x) ((x) * splitter - ((x) * splitter - (x)))

// Takes the tile in strips of two vectors, whose 12 sums stay in registers.
#define DEFINE_MULTIPLY(name, Element, vector_bytes, round)                                   \
  static void name(const Tile *tile, Element splitter) {                                      \
    typedef Element Vector __attribute__((vector_size(vector_bytes), aligned(4), may_alias)); \
    const size_t width = TILE_ROW_BYTES / (vector_bytes), depth = tile->depth;                \
    const Element *left = tile->left;                                                         \
    for (size_t strip = 0; strip < width; strip += 2) {                                       \
      const Vector *right = (const Vector *)tile->right + strip;                              \
      Vector *stored = (Vector *)tile->sums + strip, sums[2 * TILE_ROWS];                     \
      FOR_EACH_SUM sums[i] = stored[i / 2 * width + i % 2];                                   \
      for (size_t k = 0; k < depth; k++) {                                                    \
        FOR_EACH_SUM sums[i] =                                                                \
            round(sums[i] + left[i / 2 * depth + k] * right[k * width + i % 2]);              \
      }                                                                                       \
      FOR_EACH_SUM stored[i / 2 * width + i % 2] = sums[i];                                   \
    }                                                                                         \
  }
#define FOR_EACH_SUM _Pragma("GCC unroll 12") for (size_t i = 0; i < 2 * TILE_ROWS; i++)

SIMD_FUNCTION DEFINE_MULTIPLY(multiply_doubles, double, 32, AS_IT_IS);
SIMD_FUNCTION DEFINE_MULTIPLY(multiply_floats, float, 32, AS_IT_IS);
SIMD_FUNCTION DEFINE_MULTIPLY(multiply_halves, float, 32, SPLIT);
SIMD_FUNCTION DEFINE_MULTIPLY(multiply_doubles_widely, double, 64, AS_IT_IS);
SIMD_FUNCTION DEFINE_MULTIPLY(multiply_floats_widely, float, 64, AS_IT_IS);

void tile_multiply(DType accumulator, const Tile *tile) {
  if (accumulator == DTYPE_F64)
    (SIMD_HAS_64_BYTES ? multiply_doubles_widely : multiply_doubles)(tile, 0);
  else if (accumulator == DTYPE_F32)
    (SIMD_HAS_64_BYTES ? multiply_floats_widely : multiply_floats)(tile, 0);
  else
    multiply_halves(tile, (float)(1 + dtype_info(accumulator)->epsilon * 0x1p23));
}
